// A sandbox from the moment it is in force: watching it and ending it.
#pragma once

#include "daemon/daemon.h"

// Starts watching its launcher and its expiry.
void lifecycle_watch(struct sandbox *sandbox);
// After its expiry has changed.
void lifecycle_schedule(struct sandbox *sandbox);
bool lifecycle_has_expired(const struct sandbox *sandbox);
// Ends it: kills its processes unless the reason is "detached", logs, and frees everything.
// That may finish later or before this returns, so the pointer must not be used again.
void lifecycle_end(struct sandbox *sandbox, const char *reason);
// Undoes a start that failed, with no record in the log.
void lifecycle_abandon(struct sandbox *sandbox);
// The regular round: harvests, and notices cgroups that are gone.
void lifecycle_sweep(void);
