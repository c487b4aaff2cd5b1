// Spares `run` the compiling of tables that an earlier start has compiled, from the same inputs.
//
// The policy, the host's profiles and the context are the key. What the compiler read on the host is read
// again at each start: see inputs.h. The daemon holds the files, out of every sandbox's reach.
#pragma once

#include "policy/plan.h"
#include "policy/search_index.h"

// In place of plan_use_variables and plan_compile, for a plan from plan_load_lazily. With a `tables_file`
// below 0 there is no cache. Otherwise the plan may be left with no `facts` and no list of rules.
int start_cache_compile(int tables_file, struct search_index *index, struct plan *plan);
