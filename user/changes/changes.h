// What a dry run would do to the host's files, or what a run with a checkpoint did.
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

// changes.c. Works the change set out the first time, and reads it back after that. A dry run's is without
// what has been applied. A checkpoint's snapshots have to be loaded, and its changes have no hashes yet.
int changes_load(struct dry_run *dry_run, changes *found);
// Gives a hash to each new file that lacks one, and is kept.
int changes_hash(const struct dry_run *dry_run, changes *list);
// Sets the record's counts.
void changes_count(const changes *list, cJSON *record);
bool changes_are_none(const cJSON *record);
// NULL if the path does not change.
const struct change *changes_find(const changes *list, const char *path);
const char *change_kind_name(enum change_kind kind);
const char *change_type_name(mode_t mode);
cJSON *change_to_json(const struct change *change);
// The new file or symlink, for content.h's functions, or a negative errno.
int change_open(const struct dry_run *dry_run, const struct change *change);
// The same for the old one: the host's as it is now, for a dry run.
int change_open_old(const struct dry_run *dry_run, const struct change *change);
void changes_free(changes *list);

// compare.c
int changes_compute(const struct dry_run *dry_run, changes *found);

// difference.c
void changes_between_snapshots(const struct dry_run *run, changes *found);
