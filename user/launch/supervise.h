// Runs a prepared launch to its end, and says what happened.
#pragma once

#include "analysis/denials.h"
#include "control/message.h"
#include "launch/launch.h"

struct outcome {
    int status;
    bool has_started;
    bool has_expired;
    bool is_recorded; // The whole of its record was read, and written to the events file.
    struct denials denials;
    struct denials approvals; // Of a dry run: the commands that needed one, whether or not they went ahead.
};

#define AUTO_OUTCOME CLEANUP(outcome_free)

// `request` is a "start" with the sandbox's name and labels. Fails only if the command never ran.
int supervise(struct launch *launch, struct message *request, struct outcome *outcome);
void outcome_free(struct outcome *outcome);
