// The "path", "command" or "connect" that a tripwire or a fault is about.
#pragma once

#include "policy/policy.h"

// Adds the object's target as an entry named `rule`: a path to the list `paths`, a command to the next
// list, and a destination to the one after. `what` names the object in errors.
int target_read(struct policy *policy, const cJSON *object, const char *what, const char *rule,
                enum policy_list paths);
