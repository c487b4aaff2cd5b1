// One step on one of the host's files, for an apply or for undoing one.
#pragma once

#include "changes/journal.h"

// Where the host's file stands.
enum change_state {
    CHANGE_STATE_AS_BEFORE,
    CHANGE_STATE_CLEARED, // The old file has gone to make way, or is half rewritten.
    CHANGE_STATE_DONE,
    CHANGE_STATE_IN_CONFLICT, // The error message says how.
};

struct step {
    const struct journal *journal;
    const struct change *change;
    struct stat now;
    struct timespec time; // For a new file.
    // Set by step_act.
    int parent;
    const char *name;
};

// conflicts.c. Before an apply has begun, a file that already looks applied is a conflict.
enum change_state change_state_of(const struct journal *journal, const struct change *change,
                                  struct stat *now);
// Whether the host's file is what an apply put there, and has not been edited since.
bool change_is_ours(const struct journal *journal, const struct change *change, const struct stat *now);
// Appends a line for each file that is in the way.
void changes_list_conflicts(const struct journal *journal, strings *conflicts);

// step.c. Calls `act` with the parent directory open and, if it is the user's, writable.
int step_act(struct step *step, int (*act)(const struct step *));
// Renames a file to the step's name. Where the step found nothing, nothing is replaced.
int step_rename(const struct step *step, int directory, const char *name);
// Gives that name to a file that has none. What the step found there is removed first.
int step_link(const struct step *step, int unnamed);
// Makes way for a file that is written under that name. A sandbox could read a secret under any other.
int step_vacate(const struct step *step);
int step_remove(const struct step *step);
// Writes over the content of a file that the user may write but not replace, as in another's directory.
int step_rewrite(const struct step *step, int from);
// Clears away what a step that was killed has left: a staged file, and a directory's mode.
int steps_clean_up(const struct journal *journal);
// Returns once the steps so far are on disk.
int steps_sync(const struct journal *journal);
// Whether a step that failed like this may work later, as when the disk has room again.
bool step_may_work_later(int result);
