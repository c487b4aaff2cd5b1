// Prints a replay's findings: each change as it comes, then the unknowns and the sums.
#pragma once

#include "replay/replay.h"
#include "report/axis.h"

struct replay_output {
    bool as_json;
    long long counts[OUTCOME_COUNT]; // Of records.
    long long by_other_rule;         // The same verdict for another reason.
    long long lost;                  // Attempts.
    struct axis reasons;
    struct buffer unknowns, other_rules; // The first ones, as items of a JSON array or as lines.
    char *sandbox;                       // Of the last change.
};

#define AUTO_REPLAY_OUTPUT CLEANUP(replay_output_free)

void replay_output_add(const struct finding *finding, void *output);
void replay_output_finish(struct replay_output *output, size_t skipped_lines);
void replay_output_free(struct replay_output *output);
