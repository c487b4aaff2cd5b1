// Grants: allow entries that are in no policy file. A list of them is JSON, each with its "kind" and
// "target", so that it travels with a sandbox's context to the daemon, the log and a virtual machine.
#pragma once

#include "policy/policy.h"

// A grant's "source". One without is live: `allow` gave it to a sandbox that was running.
#define GRANT_SOURCE_RUN "run"
#define GRANT_SOURCE_SAVED "saved"
// The "untilMs" of a live grant that lasts as long as its sandbox. It has no "until".
#define GRANT_NO_END_MS 9000000000000LL

// A flag of `run`, `allow` and `revoke`, and the policy list that it stands for.
struct grant_kind {
    const char *name;
    const char *section, *key; // NULL for one that compiles to no rule.
    bool needs_start;          // It shapes the environment or the mounts, so no live sandbox can get it.
};

enum {
    GRANT_READ,
    GRANT_WRITE,
    GRANT_EXEC,
    GRANT_CONNECT,
    GRANT_PRIVATE,
    GRANT_LISTEN,
    GRANT_APPROVE, // One exact command line, as shell_line_normalise gives it.
    GRANT_PROFILE,
    GRANT_PASS_ENV,
    GRANT_KIND_COUNT
};
extern const struct grant_kind grant_kinds[GRANT_KIND_COUNT];

static inline bool grant_is_about_files(const struct grant_kind *kind)
{
    return kind == &grant_kinds[GRANT_READ] || kind == &grant_kinds[GRANT_WRITE];
}

// Both return NULL if there is no such kind.
const struct grant_kind *grant_kind_named(const char *name);
const struct grant_kind *grant_kind_of(const cJSON *grant);
int grant_validate(const struct grant_kind *kind, const char *entry);
bool grant_is_saved(const cJSON *grant);

// Appends one to the list, which is made if need be, and returns it. `source` may be NULL.
cJSON *grants_add(cJSON **grants, const struct grant_kind *kind, const char *entry, const char *source);
// The first with exactly this entry, or NULL.
cJSON *grants_find(const cJSON *grants, const struct grant_kind *kind, const char *entry);
// Appends their entries to a policy, which may start zeroed. Rules are named after their source.
int grants_to_policy(const cJSON *grants, struct policy *policy);
// As flags on a command line, each after a space. Returns a string to free.
char *grants_to_flags(const cJSON *grants);
