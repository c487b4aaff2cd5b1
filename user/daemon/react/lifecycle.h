// A sandbox from the moment it is in force: watching it and ending it.
#pragma once

#include "daemon/state/daemon.h"

// Starts watching its launcher and its expiry.
void lifecycle_watch(struct sandbox *sandbox);
// After its expiry has changed.
void lifecycle_schedule(struct sandbox *sandbox);
// Ends it: kills its processes unless it is detached or has failed, logs, and frees everything.
// That may finish later or before this returns, so the pointer must not be used again.
void lifecycle_end(struct sandbox *sandbox, enum end_reason reason);
// The members of its end record.
cJSON *lifecycle_describe_end(const struct saved *saved);
// Undoes a start that failed, and logs its end if the log has its start.
void lifecycle_abandon(struct sandbox *sandbox);
// Frees what is left of a sandbox whose end the log has already, or whose start it never had.
void lifecycle_release(struct sandbox *sandbox);
// Waits until the log has the sandbox's end. Until then, its saved state has that for the next daemon.
void lifecycle_delete_saved(const char *id);
// Deletes those that no longer have to wait.
void lifecycle_forget_logged_ends(void);
// For what no timer or descriptor announces. It may end the sandbox.
void lifecycle_check(struct sandbox *sandbox);
