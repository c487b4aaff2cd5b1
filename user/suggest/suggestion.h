// Builds a policy that allows a recorded workload. Only allow entries are added to the recorded policy:
// its blocks and denials were meant, and stay.
#pragma once

#include "policy/plan.h"
#include "remedy/remedy.h"
#include "suggest/workload.h"

// `context` is the sandbox's, as context_to_json gives it, and `policy` may be NULL for {}.
// The result is {"policy", "leftOut": [{"op", "target", "cause"}]}.
int suggestion_make(const struct workload *workload, const cJSON *policy, const cJSON *context,
                    cJSON **suggestion);

// What the parts share.

struct suggester {
    const cJSON *context;
    struct plan recorded;
    struct plan defaults; // For {}, whose blocks say what is a secret whatever the policy reopened.
    cJSON *policy, *left_out;
    struct intern additions, omissions;
};

void suggester_add(struct suggester *suggester, int grant_kind, const char *entry);
void suggester_block(struct suggester *suggester, const char *path);
void suggester_leave_out(struct suggester *suggester, const char *op, const char *target, const char *cause);
// The same, with the cause of a verdict.
void suggester_leave_denied(struct suggester *suggester, const char *op, const char *target,
                            struct verdict verdict);
// Compiles a copy of `policy` for the recorded sandbox.
int suggester_plan(const struct suggester *suggester, const cJSON *policy, struct plan *plan);
// A pattern for a path, starting with ~ if it can. Returns a string to free.
char *suggester_pattern(const struct suggester *suggester, const char *path);

// Each takes only the actions that some allow entry might help.
typedef VECTOR(const cJSON *) actions;
int suggest_paths(struct suggester *suggester, const actions *all);
void suggest_commands(struct suggester *suggester, const actions *all);
void suggest_network(struct suggester *suggester, const actions *all);
