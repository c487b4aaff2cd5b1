// The command that gives a grant, to be pasted into a shell in any directory.
#pragma once

#include "policy/grants.h"
#include "remedy/scope.h"

// Both return a string to free.
// For the sandbox if it can still get the grant, and otherwise for later runs in its workspace.
char *hint_for(const struct surroundings *where, const char *sandbox, bool is_live,
               const struct grant_kind *kind, const char *entry);
// `policy_file` may be NULL.
char *hint_for_workspace(const char *workspace, const char *policy_file, const struct grant_kind *kind,
                         const char *entry);
bool hint_is_for_vm(const struct surroundings *where);
