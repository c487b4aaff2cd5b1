// What a dry run would do to the host's files.
#pragma once

#include "changes/content.h"
#include "changes/dry_run.h"

enum change_kind {
    CHANGE_ADDED,
    CHANGE_CHANGED, // In content, mode or type.
    CHANGE_REMOVED,
    CHANGE_KIND_COUNT,
};

struct change {
    char *path; // Absolute. First, for text_compare_items.
    enum change_kind kind;
    mode_t old_mode, new_mode; // With the type; 0 where there is no file.
    uint64_t old_stamp;        // Tells whether the host's file is still the one that the dry run began with.
    char hash[CHANGE_HASH_DIGITS + 1]; // SHA-256 of the new content or link target; "" if there is none.
};

// Sorted by path, so a directory comes before what is in it.
typedef VECTOR(struct change) changes;

#define AUTO_CHANGES CLEANUP(changes_free)

// changes.c. Works the change set out the first time, and reads it back after that.
int changes_load(struct dry_run *dry_run, changes *found);
// NULL if the path does not change.
const struct change *changes_find(const changes *list, const char *path);
const char *change_kind_name(enum change_kind kind);
const char *change_type_name(mode_t mode);
cJSON *change_to_json(const struct change *change);
// The new file or symlink, for content.h's functions, or a negative errno.
int change_open(const struct dry_run *dry_run, const struct change *change);
void changes_free(changes *list);

// compare.c
int changes_compute(const struct dry_run *dry_run, changes *found);
