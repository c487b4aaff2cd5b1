// Landing a change set on the host.
#pragma once

#include "playground/overlay/changes.h"

// Where the host's file stands.
enum standing {
    STANDING_AS_BEFORE,
    STANDING_CLEARED, // The old file has gone to make way for one of another type, or is half rewritten.
    STANDING_DONE,
    STANDING_IN_CONFLICT, // The error message says how.
};

// conflicts.c. Until an apply has begun, what looks done is somebody else's doing, and so a conflict.
enum standing change_standing(const struct dry_run *dry_run, const struct change *change, struct stat *now);
// Appends a line for each file that is in the way.
void changes_list_conflicts(const struct dry_run *dry_run, const changes *list, strings *conflicts);

// apply.c. Fails with -EEXIST, having changed nothing, if there are conflicts. Any other failure, or
// being killed, leaves it to be finished by another call. On success the dry run is discarded.
int changes_apply(struct dry_run *dry_run, const changes *list, strings *conflicts);
