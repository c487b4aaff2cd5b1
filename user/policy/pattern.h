// One path entry, split into the part that is a real path and the part that has wildcards.
#pragma once

#include "base/memory.h"

enum pattern_use {
    PATTERN_PLAIN, // Every character stands for itself.
    PATTERN_ALLOWING,
    PATTERN_BLOCKING, // May be an exception, and may match anywhere.
};

struct pattern {
    char *literal;   // Absolute, but with symlinks and ".." still in it. NULL if `~` has no meaning.
    char *wildcards; // The components from the first with a wildcard on, or "".
    bool is_exception;
};

struct context;

#define AUTO_PATTERN CLEANUP(pattern_free)

int pattern_validate(const char *text, enum pattern_use use);
// Whether an entry of a blocking list, less its "!", starts at no one directory.
bool pattern_matches_anywhere(const char *text);
// `text` must be valid. Of the context, only the workspace and the home count.
struct pattern pattern_split(const char *text, enum pattern_use use, const struct context *context);
void pattern_free(struct pattern *pattern);
