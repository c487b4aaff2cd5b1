// The command that gives a grant, to be pasted into a shell in any directory.
#pragma once

#include "policy/grants.h"

// Each returns a string to free.
// For a sandbox that is running.
char *hint_for_now(const char *sandbox, const struct grant_kind *kind, const char *entry);
// For later runs in the workspace of a sandbox that the daemon has a record of.
char *hint_for_good(const char *sandbox, const struct grant_kind *kind, const char *entry);
// The same without a sandbox. `policy_file` may be NULL.
char *hint_for_workspace(const char *workspace, const char *policy_file, const struct grant_kind *kind,
                         const char *entry);
