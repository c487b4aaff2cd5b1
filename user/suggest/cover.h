// Few entries for many paths: where several lie in one directory, the directory stands for them.
#pragma once

#include "base/memory.h"

// Replaces the absolute paths by a sorted list that covers them all, with none beneath another.
// A directory is only brought in if `may_stand_in` agrees.
void cover_paths(strings *paths, bool (*may_stand_in)(const char *directory, const void *context),
                 const void *context);
