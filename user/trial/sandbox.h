// One of a run's two sandboxes: the agent's, or the check's. Each is a dry run, launched by a process
// of its own, so that its streams, environment and signals are not the trial's.
#pragma once

#include "changes/dry_run.h"
#include "trial/trial.h"

struct sandbox_report {
    int status; // The command's.
    bool has_started, has_expired, is_recorded;
    off_t printed;    // Where its output ends. A summary of its denials may follow.
    char error[1024]; // Why it could not be run, or "".
};

struct trial_sandbox {
    const struct trial *trial;
    uint32_t seed;
    const char *role; // "agent" or "check".
    char **argv;
    cJSON *policy;
    const char *start_directory;
    char **environment;               // NULL for the trial's own.
    strings variables;                // NAME=VALUE, added to that.
    strings sealed;                   // Besides the trial's.
    const struct trial_sandbox *base; // Whose end state it starts from, or NULL.

    // From trial_sandbox_run. The check's output and errors go to one file.
    char *name, *policy_file, *events_file, *output_file, *errors_file;
    struct sandbox_report report;
    struct dry_run dry_run; // Its directory is NULL if the sandbox never came to be.
    bool is_kept;           // In: it is not discarded.
};

#define AUTO_TRIAL_SANDBOX CLEANUP(trial_sandbox_free)

// Its files go in `directory`. Fails unless the command ran; with -EINTR if the trial was interrupted.
int trial_sandbox_run(struct trial_sandbox *sandbox, const char *directory);
void trial_sandbox_free(struct trial_sandbox *sandbox);
