// Prints a replay's findings: each change as it comes, then the unknowns and the sums.
#pragma once

#include "replay/replay_judge.h"
#include "report/axis.h"

enum outcome {
    OUTCOME_SAME,
    OUTCOME_CHANGED,
    OUTCOME_UNKNOWN,
    OUTCOME_FIXED, // No policy decides it, as with self-protection.
    OUTCOME_COUNT,
};

struct replay_output {
    bool as_json;
    long long counts[OUTCOME_COUNT]; // Of records.
    long long by_other_rule;         // The same verdict for another reason.
    long long lost;                  // Attempts.
    struct axis reasons;
    struct buffer unknowns, other_rules; // The first ones, as items of a JSON array or as lines.
    char *sandbox;                       // Of the last change.
};

enum outcome judgement_outcome(const struct judgement *judgement, const cJSON *record);
// Whether the verdict is a denial, and not by the rule on record.
bool judgement_names_another_rule(const struct judgement *judgement, const cJSON *record);

// `record` is the action; or for an unknown a loss, or {"sandbox"} alone.
void replay_output_add(struct replay_output *output, const cJSON *record, const struct judgement *judgement);
void replay_output_finish(struct replay_output *output, size_t skipped_lines);
void replay_output_free(struct replay_output *output);
