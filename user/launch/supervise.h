// Runs a prepared launch to its end, and says what happened.
#pragma once

#include "control/message.h"
#include "launch/launch.h"
#include "remedy/denials.h"

struct outcome {
    int status;
    bool is_dry_run;
    bool has_started;
    bool has_ended; // Its last record has been read.
    bool has_expired, was_stopped, was_tripped, has_lapsed;
    bool is_recorded;       // The whole of its record was read, and written to the events file.
    strings limits;         // Those that were reached, in words.
    bool has_reached_limit; // And that ended it.
    struct denials denials;
    struct denials approvals; // Of a dry run: the commands that needed one, whether or not they went ahead.
};

#define AUTO_OUTCOME CLEANUP(outcome_free)

// `request` is a "start" with the sandbox's name and labels. Fails only if the command never ran.
int supervise(struct launch *launch, struct message *request, struct outcome *outcome);

// outcome.c. Takes each of the sandbox's records.
void outcome_note(struct outcome *outcome, const cJSON *record);
// Says what was denied, and what ended the sandbox if its command did not.
void outcome_print_summary(const struct outcome *outcome, const struct launch *launch, const char *sandbox);
void outcome_free(struct outcome *outcome);
