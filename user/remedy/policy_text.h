// Writing a policy for people to read and edit.
#pragma once

#include "base/json.h"

// Adds the entry to a list, which is made if need be, unless it is there. `section` is "" at the top level.
void policy_add_entry(cJSON *document, const char *section, const char *key, const char *entry);
// Whether the entry would load in that list. If not, the error message says why.
bool policy_takes_entry(const char *section, const char *key, const char *entry);
// Indented JSON that is safe on a terminal, with a final newline. Returns a string to free.
char *policy_text(const cJSON *document);
