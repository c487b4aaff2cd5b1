// Brings running sandboxes under the ceiling of the bundle that the host holds.
#pragma once

#include "daemon/state/daemon.h"

// Does it a few sandboxes at a time, between other work.
void rollout_begin(void);
// Sets "sandboxes", "pendingSandboxes", "closedSandboxes" and any "problem". `status` has the bundle's
// hashes.
void rollout_describe(cJSON *status);
// For an adopted sandbox: logs the ceiling that the last daemon put in force and could not log.
void rollout_resume(struct sandbox *sandbox);
