#pragma once

#include "policy/profiles.h"
#include "policy/resolve.h"

// The readable parts of each installation that holds a directory of PATH, or the launched command.
// A profile's "toolchains" say how to know one.
void toolchains_find(const struct resolve_options *options, const profiles *all,
                     const struct context *context, strings *parts);
