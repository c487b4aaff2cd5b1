// Spares `run` the compiling of tables that an earlier start has compiled, from the same inputs.
//
// The policy, the host's profiles and the context are the key. What the compiler read on the host is read
// again at each start: see inputs.h. The daemon holds the files, out of every sandbox's reach.
#pragma once

#include "policy/plan.h"

struct start_cache {
    int tables_file, index_file, inotify;
    // Running launchers have the tables mapped, so a file of them is never written twice. This returns an
    // empty one that takes the place of `tables_file`, or -1.
    int (*renew_tables_file)(const char *workspace);
};

// In place of plan_use_variables and plan_compile, for a plan from plan_load_lazily. `cache` may be NULL.
// With one, the plan may be left with no `facts`, no list of rules, and only the profiles that a launch
// needs.
int start_cache_compile(const struct start_cache *cache, struct plan *plan);
