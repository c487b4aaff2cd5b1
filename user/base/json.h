// Short forms for cJSON. Strings put in through these are escaped as in text.h, so they are valid UTF-8.
#pragma once

#include <cjson/cJSON.h>

#include "base/memory.h"

#define AUTO_JSON CLEANUP(json_free)

void json_free(cJSON **json);
cJSON *json_object(void);
cJSON *json_array(void);
// A deep copy. `json` must not be NULL.
cJSON *json_copy(const cJSON *json);

// An array's items or an object's members. `json` may be NULL.
#define json_each(item, json) for (cJSON * (item) = json_first(json); (item); (item) = (item)->next)

static inline cJSON *json_first(const cJSON *json)
{
    return json ? json->child : NULL;
}
cJSON *json_member(const cJSON *object, const char *key);
// `fallback` if the member is missing or of another type.
const char *json_string(const cJSON *object, const char *key, const char *fallback);
// `fallback` also if it is negative or too large to be exact.
long long json_count(const cJSON *object, const char *key, long long fallback);
bool json_is_true(const cJSON *object, const char *key);
// With the escaping undone, or NULL. Returns a string to free.
char *json_raw_string(const cJSON *object, const char *key);
void json_raw_strings(const cJSON *object, const char *key, strings *list);

// Each replaces a member of the same name. json_set takes `value` over and returns it.
cJSON *json_set(cJSON *object, const char *key, cJSON *value);
// A NULL text sets nothing.
void json_set_string(cJSON *object, const char *key, const char *text);
void json_set_count(cJSON *object, const char *key, long long count);
void json_set_bool(cJSON *object, const char *key, bool value);
void json_set_strings(cJSON *object, const char *key, char *const *items, size_t count);
// Sets an empty array, and returns it.
cJSON *json_set_array(cJSON *object, const char *key);
// Takes `item` over and returns it.
cJSON *json_append(cJSON *array, cJSON *item);
// Both copy only members that `from` has.
void json_copy_member(cJSON *to, const cJSON *from, const char *key);
void json_copy_members(cJSON *to, const cJSON *from, const char *const *keys);
// `compare` is qsort's, and gets pointers to cJSON pointers.
void json_sort(cJSON *array, int (*compare)(const void *, const void *));
// The member, made an empty object if it was missing.
cJSON *json_section(cJSON *object, const char *key);

// On one line. Returns a string to free.
char *json_text(const cJSON *json);
// Both print a line to stdout that is safe on a terminal.
void json_print(const cJSON *json);
void json_print_text(const char *text);
// A list of strings as a shell would take them. Returns a string to free.
char *json_command_line(const cJSON *object, const char *key);
