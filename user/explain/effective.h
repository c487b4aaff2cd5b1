// All that a sandbox would be held to, and where each part comes from.
#pragma once

#include "policy/plan.h"

// {"workspace", "profiles", "ceiling", "rules"}. A rule has "rule" and "entry", perhaps a "value", and the
// "file" and "line" that it is written at, unless it is a default or implied.
cJSON *effective_to_json(const struct plan *plan);
void effective_print(const cJSON *effective);
// In the form of its "rules": only what the policy's own files say.
cJSON *effective_own_rules(const struct policy *policy);
// One rule's entry, with its value if it has one. Returns a string to free.
char *effective_entry_text(const cJSON *rule);
