// What one sandbox was bound by for a stretch of its log, compiled again from its records.
#pragma once

#include "policy/plan.h"

struct effective_policy {
    const struct policy *candidate; // Or NULL.
    cJSON *source;                  // The start record, as later ones have amended it, with "grants".
    bool is_compiled;
    char *failure; // Why the records do not compile.
    struct policy grants;
    struct plan recorded, proposed; // The second only with a candidate.
    struct ceiling ceiling;
    struct plan *plan;     // The one that judges: the proposed, if there is a candidate.
    struct rulebook rules; // Its tables, with the ceiling.
    struct rulebook recorded_rules;
};

// Each returns one to free.
struct effective_policy *effective_policy_at_start(const cJSON *start, const struct policy *candidate);
// After a reload, a grant or a change of the fleet's ceiling.
struct effective_policy *effective_policy_amended(const struct effective_policy *effective,
                                                  const cJSON *record);
// Without the grants that end by then.
struct effective_policy *effective_policy_after(const struct effective_policy *effective, long long time_us);
// 0 if there is no grant.
long long effective_policy_next_expiry(const struct effective_policy *effective);

// Compiles it the first time. Fails only for the candidate: otherwise it sets `failure`.
int effective_policy_compile(struct effective_policy *effective);

// A candidate may name programs that the recorded policy never looked for. An exec shows where one is.
int effective_policy_learn_program(struct effective_policy *effective, const cJSON *exec);
// Whether the candidate looked for this program, and the log does not say where it is.
bool effective_policy_lacks_program(const struct effective_policy *effective, const char *name);
// The names that are known to lead to this file, its own among them.
void effective_policy_name_program(const struct effective_policy *effective, const char *file,
                                   strings *names);
// As far as the log tells. Returns a string to free.
char *effective_policy_resolve(struct effective_policy *effective, const char *path);
void effective_policy_free(struct effective_policy **effective);
