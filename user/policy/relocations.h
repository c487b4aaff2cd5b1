// Where the user's variables, such as XDG_CONFIG_HOME, move a path that a profile names.
#pragma once

#include "policy/context.h"
#include "policy/profiles.h"

// Appends each other place. No symlink is resolved.
void relocations_apply(const profiles *all, const struct context *context, const char *path, strings *moved);
// Appends those, or the path itself if there are none.
void relocations_in_use(const profiles *all, const struct context *context, const char *path,
                        strings *places);
