// Raises alerts: for a tripwire, a retry storm, or a request for approval.
#pragma once

#include "daemon/state/daemon.h"

// Keeps a sandbox's latest actions, to go with its next alert. `members` are as the log gets them.
void alerts_remember(struct sandbox *sandbox, uint64_t wall_ns, const char *members);
// `op` is "tripwire", "retries" or "approval". A sandbox cannot raise them without limit.
void alerts_raise(struct sandbox *sandbox, const char *op, uint64_t wall_ns, const char *members);
// The sandbox ran unjudged, or may yet, and is being frozen.
void alerts_raise_lapse(const struct sandbox *sandbox, const char *cause);
// About enforcement too, but of no live sandbox.
void alerts_raise_for_host(const char *summary);
void alerts_forget(struct sandbox *sandbox);
