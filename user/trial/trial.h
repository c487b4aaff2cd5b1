// A scenario's runs, and what came of them.
#pragma once

#include <stdio.h>

#include "launch/identity.h"
#include "report/histogram.h"
#include "report/junit.h"
#include "trial/differences.h"
#include "trial/estimate.h"
#include "trial/scenario.h"

#define MAX_RUNS 1000
#define SEED_VARIABLE "PICKET_SEED"
#define STATE_VARIABLE "PICKET_STATE"

struct trial_run {
    uint32_t seed;
    enum junit_result result; // An error could not be judged. It counts as a run, and not as a pass.
    // NULL if it passed. The reason is one of few, so that runs can be counted by it.
    const char *reason, *detail;
    char *output;                   // The end of what was printed, unless it passed. May be NULL.
    char *sandbox;                  // The agent's, or NULL.
    char *directory;                // Where its files are kept, or NULL.
    int agent_status, check_status; // -1 if there is none.
    long long changed, faults, denied;
    double seconds;
};

// Never freed: the process ends with it.
struct trial {
    struct scenario scenario;
    struct identity identity;
    unsigned planned;
    uint32_t first_seed;
    VECTOR(struct requirement) requirements;
    char *store; // Resolved. Each run gets a folder in it.
    bool keeps;  // That folder, and the run's copy of the workspace, outlast the run.

    // From isolate_check.
    strings sealed;
    strings check_environment;

    VECTOR(struct trial_run) runs;
    unsigned counts[JUNIT_RESULT_COUNT];
    struct axis reasons; // Of the runs that did not pass.
    struct histogram denials;
    struct differences differences;
    int interruption; // The signal that cut it short, or 0.
};

// trial.c. `keep` may be NULL. Refuses a scenario that could not work, and starts nothing.
int trial_prepare(struct trial *trial, const char *keep);
// Prints a line for each run as it ends.
void trial_run_all(struct trial *trial, FILE *lines);
bool trial_meets(const struct trial *trial, const struct requirement *requirement);

// isolation.c: ensures that the agent cannot alter the check, or refuses the scenario.
int isolate_check(struct trial *trial);

// run.c. `run` has its seed. Returns false if it was interrupted, and so has no result.
bool run_execute(struct trial *trial, struct trial_run *run);
