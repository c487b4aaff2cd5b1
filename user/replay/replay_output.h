// Prints a replay's findings: each change as it comes, then the unknowns and the sums.
#pragma once

#include "policy/query.h"
#include "report/axis.h"

enum outcome {
    OUTCOME_SAME,
    OUTCOME_CHANGED,
    OUTCOME_UNKNOWN,
    OUTCOME_FIXED, // No policy decides it, as with self-protection.
    OUTCOME_COUNT,
};

struct finding {
    enum outcome outcome;
    const cJSON *record;           // The action; or for an unknown a loss, or {"sandbox"} alone.
    const struct verdict *verdict; // If it is the same or changed.
    const char *reason;            // If it is unknown.
    bool names_another_rule;       // The verdict is a denial, and not by the rule on record.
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

void replay_output_add(struct replay_output *output, const struct finding *finding);
void replay_output_finish(struct replay_output *output, size_t skipped_lines);
void replay_output_free(struct replay_output *output);
