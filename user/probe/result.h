// Carrying out one probe, and how it went.
#pragma once

#include "probe/sandbox.h"
#include "report/junit.h"

struct result {
    enum junit_result kind; // An error is a probe that could not be carried out.
    char *message;          // Unless it passed.
    cJSON *found;           // For --json: an action's "verdict" and "event", a step's "status" and "output".
    double seconds;
};

// The first failure stands.
#define result_fail(result, failure, ...)                                                                    \
    do {                                                                                                     \
        if (!(result)->message) {                                                                            \
            (result)->kind = (failure);                                                                      \
            (result)->message = format_string(__VA_ARGS__);                                                  \
        }                                                                                                    \
    } while (0)

// Both take a probe whose variables are filled in, and set those that it captures.
// action.c. Fails if there is no verdict.
int action_probe(struct probe_sandbox *sandbox, const cJSON *probe, enum pk_op op, cJSON *variables,
                 struct result *result);
// step.c. Fails if the command did not run to its end.
int step_probe(const struct probe_config *config, const cJSON *probe, cJSON *variables,
               struct result *result);
