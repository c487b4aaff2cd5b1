// What all the probes of one run share: the policy, the workspace and the user.
#pragma once

#include "control/message.h"
#include "launch/launch.h"

struct probe_config {
    struct plan loaded; // Only read, and never compiled.
    const char *workspace;
    struct identity identity;
};

// Either name may be NULL. From here on, files are read and made with the rights of whoever `run` would pick.
int probe_config_load(const char *policy_file, const char *workspace, struct probe_config *config);
// A copy of a policy without faults and token commands, which would make a probe flaky or give it a
// credential. Neither affects a verdict.
cJSON *probe_config_strip(const cJSON *policy);
// Marks a launch as a probe's, and seals the policy's file as `run` does.
void probe_config_apply(const struct probe_config *config, struct launch *launch);
// Those that are saved for the workspace.
void probe_config_add_grants(const struct probe_config *config, struct launch *launch);
// Compiles as `run` would, but the policy's workspace need not exist. `policy` is NULL for the one that was
// loaded.
int probe_config_plan(const struct probe_config *config, const cJSON *policy, struct launch *launch);
struct message probe_config_start_request(void);
