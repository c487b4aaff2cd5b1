// Taking a part of a change set.
#pragma once

#include "changes/changes.h"

// The current directory, also if a run has removed it. Returns a string to free.
char *selection_current_directory(void);
// Narrows the list to what is at or beneath the operands, and the new directories that those need. Appends
// their absolute paths to `named`. Fails if one has no change.
int selection_narrow(const struct dry_run *dry_run, char *const *operands, strings *named, changes *list);

// An apply of a part goes through these in turn. The part is on disk first, as the journal counts by it.
// `list` is NULL for an apply of all that is left.
int selection_begin(const struct dry_run *dry_run, const changes *list);
// If such an apply was interrupted, narrows the list to its part and returns 1.
int selection_resume(const struct dry_run *dry_run, changes *list);
// After its commit. In one step, the part counts as applied and the journal is gone.
int selection_finish(const struct dry_run *dry_run);
int selection_drop_applied(const struct dry_run *dry_run, changes *list);
