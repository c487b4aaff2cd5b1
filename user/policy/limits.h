// The `limits` of a policy or a ceiling.
#pragma once

#include "base/json.h"

enum limit {
    LIMIT_MEMORY,
    LIMIT_PROCESSES,
    LIMIT_CPUS,
    LIMIT_SCRATCH,
    LIMIT_COUNT,
};

extern const struct limit_kind {
    const char *key;
    const char *unit; // Follows an amount.
    const char *by_default;
    double least, most;
    bool is_whole;
} limit_kinds[LIMIT_COUNT];

// Fails with what the value must be.
int limit_validate(enum limit limit, const cJSON *value);
// In a policy that has been found well-formed, or NULL. 0 if it sets none.
double limit_in(const cJSON *policy, enum limit limit);
