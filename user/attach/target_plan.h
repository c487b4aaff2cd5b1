// Fits a policy to the files as a target sees them.
#pragma once

#include "attach/target.h"
#include "policy/plan.h"

// Takes a loaded plan, fills its context in from the target, and compiles it.
int target_plan_compile(const struct target *target, struct plan *plan);
// Fits a newly loaded policy into the context of an attached sandbox. `pid` is 0 if that is empty.
int target_plan_revise(pid_t pid, struct plan *plan);
