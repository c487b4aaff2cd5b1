// Applying a change set to the host, and rolling back one that is partly applied.
#pragma once

#include "changes/changes.h"

// apply.c. Fails with -EEXIST, having changed nothing, if there are conflicts. After any other failure, or
// being killed, another call finishes it and changes_roll_back takes it back. The error message says which.
int changes_apply(struct dry_run *dry_run, const changes *list, strings *conflicts);

// roll_back.c. For an apply that has changed something and is not committed. Afterwards the dry run holds no
// only copy of a host file. It too can be interrupted, and called again. Appends a line to `left` for each
// file that stays as it is, since it has been changed outside.
int changes_roll_back(struct dry_run *dry_run, strings *left);
// Where that puts the files that have no place to go back to. It exists only if there were any. Returns a
// string to free.
char *changes_recovered_path(const struct dry_run *dry_run);
