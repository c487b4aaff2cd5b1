// One of a run's two sandboxes: the agent's, or the check's. Each is a dry run, launched by a process
// of its own, so that its streams, environment and signals are not the trial's.
#pragma once

#include "changes/dry_run.h"
#include "trial/trial.h"

struct stage_report {
    int status; // The command's.
    bool has_started, has_expired, is_recorded;
    off_t printed;      // Where its output ends. A summary of its denials may follow.
    char trouble[1024]; // Why it could not be run, or "".
};

struct stage {
    const char *role; // "agent" or "check".
    char **argv;
    cJSON *policy;
    const char *start_directory;
    char **environment; // NULL for the trial's own.
    strings variables;  // NAME=VALUE, added to that.
    strings sealed;
    const struct stage *base; // Whose end state it starts from, or NULL.

    // From stage_carry_out. The check's output and errors go to one file.
    char *events_file, *output_file, *errors_file;
    struct stage_report report;
    struct dry_run dry_run; // Its directory is NULL if the sandbox never came to be.
    bool is_kept;           // In: it is not discarded.
};

#define AUTO_STAGE CLEANUP(stage_free)

// Its files go in `directory`. Fails unless the command ran; with -EINTR if the trial was interrupted.
int stage_carry_out(struct stage *stage, const struct trial *trial, uint32_t seed, const char *directory);
void stage_free(struct stage *stage);
