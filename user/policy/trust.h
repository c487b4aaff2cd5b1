// A team's picket.json, which `run` picks up once the user has trusted its content.
#pragma once

#include "policy/extends.h"
#include "policy/workspace_store.h"

#define TEAM_POLICY_NAME "picket.json"

// Looks for the nearest trusted file at or above a resolved directory. Returns 1 with the policy loaded, or
// 0. Says why each on the way is not used. Appends every directory that it has used or spoken of to
// `settled`.
int trust_load(const struct store *store, const char *start, strings *settled, struct policy *policy);
// Names each file from `start` up to `top` that is not trusted, unless its directory is settled.
void trust_say_untrusted(const char *start, const char *top, const strings *settled);
// Names a trusted file that does not apply only because a symlink on the way to `start` leads out from
// beneath it.
void trust_say_bypassed(const struct store *store, const char *as_typed, const char *start);
// For a directory that has taken the place of one with a record.
void trust_say_replaced(const char *directory);
