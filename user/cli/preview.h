// The plan that `run` would make, for commands that only ask about it.
#pragma once

#include "launch/identity.h"
#include "policy/plan.h"

#define WORKSPACE_FLAG                                                                                       \
    {"workspace", "DIRECTORY", "the workspace; default: the policy's, or the current directory"}

// Either name may be NULL. Needs no rights, and the workspace need not exist. Set `uses_saved` in the
// context to count in what the user has saved.
int preview_plan(const char *policy_file, const char *workspace, struct plan *plan);
// The same, but nothing is compiled yet.
int preview_load(const struct identity *identity, const char *policy_file, const char *workspace,
                 struct plan *plan);
