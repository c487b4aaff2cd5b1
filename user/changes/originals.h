// The host's files that a dry run could write, as they were when it began.
#pragma once

#include "changes/dry_run.h"

struct original {
    char *path; // First, for text_compare_items.
    mode_t mode;
    mode_t shown_mode; // As the dry run sees it, which differs only for a file that copy_up.c copied.
    uint64_t stamp;
    uint64_t copy_stamp; // Of the copy that its layer was given at the start, or 0.
    // The rest is not kept.
    bool is_foreign;         // Its owner or group is not the user's own.
    bool is_hidden, is_seen; // For comparing: a layer hides it; a layer has something of its name.
};

// Sorted by path.
typedef VECTOR(struct original) originals;

#define AUTO_ORIGINALS CLEANUP(originals_free)

// originals.c. Notes them, and gives the layers the copies that they need.
int originals_record(const struct launch *launch, const struct dry_run *dry_run);
int originals_load(const struct dry_run *dry_run, originals *list);
// NULL if there was no such file.
struct original *originals_find(const originals *list, const char *path);
// The first of the `count` that lie beneath a path. They follow one another, each after its parent.
struct original *originals_beneath(const originals *list, const char *path, size_t *count);
void originals_free(originals *list);

// copy_up.c
int copy_up_foreign_files(const struct identity *user, const struct dry_run *dry_run, originals *list);
