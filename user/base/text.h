// String helpers, and escaping for the arbitrary bytes that a sandbox can put in a name.
#pragma once

#include <string.h>

#include "base/buffer.h"

static inline bool text_equal(const char *one, const char *other)
{
    return strcmp(one, other) == 0;
}

// For qsort and bsearch, on strings or on structs that start with one.
static inline int text_compare_items(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// What follows "NAME=" at the start of `variable`, or NULL.
static inline const char *variable_value(const char *variable, const char *name)
{
    // Compiling asks this of every relocation for every path, and nearly all differ at once.
    while (*name && *name == *variable)
        name++, variable++;
    return !*name && *variable == '=' ? variable + 1 : NULL;
}

// NULL if it is not set.
const char *environment_get(const strings *environment, const char *name);

// The length of the well-formed UTF-8 character at `bytes`, or 0.
size_t text_character_length(const char *bytes, size_t available);
// Whether JSON and a terminal both take the bytes as they are: printable ASCII, but no quote or backslash.
bool text_is_plain(const char *bytes, size_t length);

// Appends valid UTF-8 from which the bytes can be recovered: a stray byte or NUL becomes \xNN,
// and so does a backslash that would itself read as the start of one.
void text_add_escaped(struct buffer *buffer, const char *bytes, size_t length);
// The same as a quoted JSON string.
void text_add_json(struct buffer *buffer, const char *bytes, size_t length);

// All of these return a string to free.
char *text_escaped(const char *text);
char *text_unescaped(const char *text);
// With control and bidirectional formatting characters escaped.
char *text_for_terminal(const char *text);
// The same JSON text, with those characters as \u escapes.
char *text_json_for_terminal(const char *json);
void text_add_json_for_terminal(struct buffer *shown, const char *json);
// With &, < and > as entities.
char *text_for_markup(const char *text);
// As one word of a shell command.
char *text_for_shell(const char *text);

// The lists end with NULL. The index is -1 if the text is not in the list, or is NULL.
int text_index(const char *text, const char *const *list);
bool text_matches_any(const char *text, const char *const *patterns, int fnmatch_flags);

static inline bool text_is_any(const char *text, const char *const *list)
{
    return text_index(text, list) >= 0;
}

// Returns whether the text is only decimal digits, and in the range.
bool text_to_number(const char *text, long long least, long long most, long long *number);

// The number of single-character edits between two strings, ignoring case.
size_t text_distance(const char *one, const char *other);
