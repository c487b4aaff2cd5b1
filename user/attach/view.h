// Fits a policy to the files as a target sees them.
#pragma once

#include "attach/target.h"
#include "policy/plan.h"

// Takes a loaded plan, fills its context in from the target, and compiles it.
int view_compile(const struct target *target, struct plan *plan);
// Fits a newly loaded policy into the context of an attached sandbox. `member` is 0 if that is empty.
int view_revise(pid_t member, struct plan *plan);
