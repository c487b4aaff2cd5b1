// What a dry run would do to the host's files.
#pragma once

#include "playground/overlay/dry_run.h"

#define CHANGE_HASH_DIGITS 64

enum change_kind {
    CHANGE_ADDED,
    CHANGE_CHANGED, // In content, mode or type.
    CHANGE_REMOVED,
    CHANGE_KIND_COUNT,
};

struct change {
    char *path; // Absolute.
    enum change_kind kind;
    mode_t old_mode, new_mode; // With the type; 0 where there is no file.
    uint64_t old_stamp;        // Tells whether the host's file is still the one that the dry run began with.
    char hash[CHANGE_HASH_DIGITS + 1]; // SHA-256 of the new content or link target; "" if there is none.
};

// Sorted by path, so a directory comes before what is in it.
typedef VECTOR(struct change) changes;

#define AUTO_CHANGES CLEANUP(changes_free)

// Works the change set out the first time, and reads it back after that.
int changes_load(struct dry_run *dry_run, changes *found);
const char *change_kind_name(enum change_kind kind);
cJSON *change_to_json(const struct change *change);
void changes_free(changes *list);
