// What all the probes of one run share: the policy, and whether the run has been interrupted.
#pragma once

#include "control/message.h"
#include "launch/launch.h"

struct setting {
    struct plan loaded; // Only read, and never compiled.
    const char *workspace;
    struct identity identity;
};

#define AUTO_SETTING CLEANUP(setting_free)

// Either name may be NULL. From here on, files are read and made with the rights of whoever `run` would pick.
int setting_load(const char *policy_file, const char *workspace, struct setting *setting);
// A copy of a policy without what would make a probe flaky or hand it a credential. It decides no verdict.
cJSON *setting_strip(const cJSON *policy);
// Marks a launch as a probe's, and seals the policy's file as `run` does.
void setting_apply(const struct setting *setting, struct launch *launch);
// Compiles as `run` would, but the policy's workspace need not exist. `policy` is NULL for the setting's.
int setting_plan(const struct setting *setting, const cJSON *policy, struct launch *launch);
struct message setting_start_request(void);
void setting_free(struct setting *setting);

// Makes the signals that would end us only take note, so that there is time to clean up.
void interruption_watch(void);
// The signal that came, or 0.
int interruption(void);
// Also for a child.
void interruption_stop_watching(void);
