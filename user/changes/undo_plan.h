// The state of undo_plan, which the rules for git's own files share.
#pragma once

#include "changes/undo.h"

// Each path goes back to how the run found it, or stays as it is now.
struct planner {
    const struct dry_run *run;
    const strings *named;
    struct undo *undo;
    const struct snapshot *then, *now;
    bool *is_restored; // For each entry of `then`.
    bool *is_removed;  // For each entry of `now`. Also if something takes its place.
};

// undo_plan.c
void planner_mark(struct planner *planner, const char *path, bool goes_back);
void planner_leave(struct planner *planner, const char *path, const char *reason);

// undo_git.c. Appends the paths in the git directory that belong to other work trees.
void undo_git_list_anothers(const struct planner *planner, strings *others);
bool undo_git_is_object(const struct snapshot *snapshot, const struct snapshot_entry *entry);
// Keeps each repository whole: no ref is left without its objects.
void undo_git_settle_objects(struct planner *planner);
