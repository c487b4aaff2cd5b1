// Shortens a list of paths by replacing several in one directory with that directory.
#pragma once

#include "base/memory.h"

// Replaces the absolute paths by a sorted list that covers them all, with none beneath another.
// A directory is only brought in if `may_collapse` agrees.
void collapse_paths(strings *paths, bool (*may_collapse)(const char *directory, const void *context),
                    const void *context);
