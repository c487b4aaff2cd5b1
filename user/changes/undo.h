// Undoing a run that has a checkpoint. An undo is a run of its own, with two snapshots, so it is shown and
// undone like any other. It reaches the host as a dry run's change set does.
#pragma once

#include "changes/changes.h"

struct undo {
    struct dry_run run; // Has no id, and so is a remnant, until it is begun.
    changes list;
    strings overwritten; // A line for each edit that was made after the run, and that the undo takes away.
    strings left;        // A line for each of the run's changes that stays.
};

#define AUTO_UNDO CLEANUP(undo_free)

// undo_plan.c. Works out what takes `wanted` back, which are changes of a run that is loaded. A file that
// would be left for safety's sake is not if `named` has its path. Changes nothing of the host's.
int undo_plan(const struct identity *user, const struct dry_run *run, const changes *wanted,
              const strings *named, struct undo *undo);

// undo.c. Carries a plan out. If it fails or is killed, undo_resume goes on.
int undo_begin(struct undo *undo);
// For an undo that is loaded and half applied. If a file has been edited meanwhile it stops where it is, and
// returns 1: a new plan then takes that edit into account.
int undo_resume(struct dry_run *run);
// Discards one that was not begun.
void undo_free(struct undo *undo);
