// The keys that answer an attempt with more than a denial: "tripwires" and "retries".
#pragma once

#include "policy/policy.h"

// Each list ends up in order of response, so that of several that match, the strongest decides.
int tripwires_read(struct policy *policy, const cJSON *value);
int retries_read(struct policy *policy, const cJSON *value);
// Of a tripwire's entry. PK_RESPONSE_NONE for any other.
enum pk_response tripwire_response(const struct entry *entry);
