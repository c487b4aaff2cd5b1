// What one sandbox was bound by for a stretch of its log, compiled again from its records.
#pragma once

#include "policy/plan.h"

struct terms {
    const struct policy *candidate; // Or NULL.
    cJSON *source;                  // The start record, as later ones have amended it, with "grants".
    bool is_compiled;
    char *failure; // Why the records do not compile.
    struct policy grants;
    struct plan recorded, proposed; // The second only with a candidate.
    struct ceiling ceiling;
};

// Each returns terms to free.
struct terms *terms_at_start(const cJSON *start, const struct policy *candidate);
// After a reload, a grant or a change of the fleet's ceiling.
struct terms *terms_amended(const struct terms *terms, const cJSON *record);
// Without the grants that end by then.
struct terms *terms_after(const struct terms *terms, long long time_us);
// 0 if there is no grant.
long long terms_next_expiry(const struct terms *terms);

// Compiles them the first time. Fails only for the candidate: otherwise it sets `failure`.
int terms_compile(struct terms *terms);
// The candidate's, if there is one.
const struct plan *terms_plan(const struct terms *terms);
struct rulebook terms_rules(const struct terms *terms);
struct rulebook terms_recorded_rules(const struct terms *terms);

// A candidate may name programs that the recorded policy never looked for. An exec shows where one is.
int terms_learn_program(struct terms *terms, const cJSON *exec);
// Whether the candidate looked for this program, and the log does not say where it is.
bool terms_lack_program(const struct terms *terms, const char *name);
// The names that are known to lead to this file, its own among them.
void terms_name_program(const struct terms *terms, const char *file, strings *names);
// As far as the log tells. Returns a string to free.
char *terms_resolve(struct terms *terms, const char *path);
void terms_free(struct terms **terms);
