// Looks at each action on its way to the log, for tripwires and retry storms.
#pragma once

#include "daemon/state/daemon.h"

// `members` are an action's, as the log gets them, the first time that it is seen.
void watch_action(struct sandbox *sandbox, uint64_t wall_ns, const char *members, enum pk_response tripwire);
// Counts attempts at a denial. If one of them passes a cap, trips the sandbox and returns that attempt's
// members, as RETRY_EXHAUSTED, to free. Otherwise NULL.
char *watch_retries(struct sandbox *sandbox, const char *members, uint64_t count);
void watch_forget(struct sandbox *sandbox);
