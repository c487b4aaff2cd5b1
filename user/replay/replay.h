// Judges a log's actions again, with the kernel's matcher and from the log alone.
#pragma once

#include "policy/policy.h"
#include "policy/query.h"
#include "report/filter.h"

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

struct replay {
    const struct policy *candidate; // NULL to judge each sandbox by its own.
    struct filter *filter;
    void (*report)(const struct finding *finding, void *context);
    void *context;
    size_t starts;       // Out: how many sandboxes had a start record.
    char *other_version; // Out: of a picket that wrote the log and is not this one.
    char *failure;       // Out: why the candidate does not compile.
    struct intern ids;
    VECTOR(struct replayed *) sandboxes; // By an id's number.
};

#define AUTO_REPLAY CLEANUP(replay_free)

// Takes every record, in order, and reports on those that the filter accepts. A script's finding
// waits until its interpreter is known.
void replay_add(struct replay *replay, const cJSON *record);
void replay_finish(struct replay *replay);
void replay_free(struct replay *replay);
