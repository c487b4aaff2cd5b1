// Reads JSON as people save it, and remembers which line each value is on. cJSON does the parsing;
// the scanner ahead of it only blanks out comments and trailing commas, and counts lines.
#pragma once

#include "base/json.h"

// `name` starts each error message.
int source_parse(const char *name, const char *bytes, size_t length, cJSON **document);
int source_read(const char *path, cJSON **document);

// The line of a member's key, or of any other value's start.
static inline int source_line(const cJSON *value)
{
    return value->valueint;
}
