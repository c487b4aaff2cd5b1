// The plan that `run` would make, for commands that only ask about it.
#pragma once

#include "policy/plan.h"

#define WORKSPACE_FLAG                                                                                       \
    {"workspace", "DIRECTORY", "the workspace; default: the policy's, or the current directory"}

// Either name may be NULL. Needs no rights, and the workspace need not exist.
int preview_plan(const char *policy_file, const char *workspace, struct plan *plan);
