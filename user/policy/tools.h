// The `tools` key.
#pragma once

#include "policy/policy.h"

int tools_read(struct policy *policy, const cJSON *value);
