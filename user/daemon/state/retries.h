// Notices when one denial is repeated past a cap, within a sliding window.
#pragma once

#include "policy/policy.h"

struct retry_counter {
    struct retry_cap cap;
    VECTOR(struct retried) denials;
};

// Counts `count` more attempts at the denial with this hash. Returns whether one passes the cap.
// That is said once, and not again until the denial has rested for a whole window.
bool retries_count(struct retry_counter *counter, uint64_t denial, uint64_t now_ns, uint64_t count);
void retries_free(struct retry_counter *counter);
