// The `faults` key.
#pragma once

#include "policy/policy.h"

int faults_read(struct policy *policy, const cJSON *value);
bool faults_exist(const struct policy *policy);
// Returns false if the entry is no fault.
bool fault_describe(const struct entry *entry, uint32_t seed, struct pk_fault *fault);
