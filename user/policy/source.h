// Reads JSON as people save it, and remembers which line each value is on. cJSON does the parsing;
// the scanner ahead of it only blanks out comments and trailing commas, and counts lines.
#pragma once

#include <errno.h>

#include "base/json.h"

// `name` starts each error message.
int source_parse(const char *name, const char *bytes, size_t length, cJSON **document);
int source_read(const char *path, cJSON **document);

// Fails with the value's file and line in front of the message.
PRINTF_LIKE(3) void source_set_error(const char *file, const cJSON *value, const char *format, ...);
#define source_reject(...) (source_set_error(__VA_ARGS__), -EINVAL)
// Fails if an earlier member of the object has the same key.
int source_check_unique(const char *file, const cJSON *object, const cJSON *member);
// Fails unless it is an object that has only these keys, each once. `what` names it.
int source_check_object(const char *file, const cJSON *object, const char *what, const char *const *keys);

// Of an item, in its list.
int source_index(const cJSON *item);

// The line of a member's key, or of any other value's start.
static inline int source_line(const cJSON *value)
{
    return value->valueint;
}
