// Landing a change set on the host, and taking back one that has landed in part.
#pragma once

#include "changes/changes.h"

// apply.c. Fails with -EEXIST, having changed nothing, if there are conflicts. After any other failure, or
// being killed, another call finishes it and changes_undo takes it back. The error message says which.
int changes_apply(struct dry_run *dry_run, const changes *list, strings *conflicts);

struct undone {
    strings left;    // A line for each file that stays as it is, since it has been changed outside.
    char *recovered; // The directory of the files that have no place to go back to, or NULL.
};

#define AUTO_UNDONE CLEANUP(undone_free)

// undo.c. For an apply that has landed something, and is not committed. After it, nothing that the host had
// before is only in the dry run. It too can be interrupted, and called again.
int changes_undo(struct dry_run *dry_run, struct undone *undone);
void undone_free(struct undone *undone);
