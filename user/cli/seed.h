// The --seed option.
#pragma once

#include <stdint.h>

#include "cli/command.h"

#define SEED_FLAG {"seed", "NUMBER", "the seed for fault injection; default: random"}

// The number given, or a random one.
int seed_choose(const struct invocation *invocation, uint32_t *seed);
