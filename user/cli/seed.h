// The --seed option.
#pragma once

#include <stdint.h>

#include "cli/command.h"

#define SEED_FLAG {"seed", "NUMBER", "the same seed gives the same faults; default: a random one"}

// The number given, or a random one.
int seed_choose(const struct invocation *invocation, uint32_t *seed);
