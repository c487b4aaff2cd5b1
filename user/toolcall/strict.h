// JSON that every parser reads alike. What is judged here must be what the harness goes on to run.
#pragma once

#include "base/json.h"

// Both fail with -EFBIG past a limit, and otherwise with -EINVAL.

// `text` ends in NUL. A flaw inside a string is left for strict_check, as a tool's output may hold one.
int strict_parse(char *text, size_t length, cJSON **document);
// Fails on a duplicate key, a NUL, text that is not Unicode, an infinite number, or deep nesting.
int strict_check(const cJSON *value);
// The same for an object's own keys alone.
int strict_check_keys(const cJSON *object);
