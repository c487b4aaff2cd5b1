// Takes tables out of the kernel, once no hook can still be using them.
#pragma once

#include "daemon/state/daemon.h"

// Also those that they name. Until they are withdrawn, their `bytes` count against the owner's quota.
void retirement_add(uint64_t generation, uid_t owner, size_t bytes);
// Adds all that no sandbox uses.
void retirement_add_unused(void);
void retirement_withdraw_due(void);
size_t retirement_bytes_of(uid_t owner);
