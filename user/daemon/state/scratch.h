// A launched sandbox's scratch space, which the ceiling opens only because it is private.
#pragma once

#include "daemon/state/daemon.h"

// Fails unless all that the sandbox's context calls scratch space is one new tmpfs of this process's.
int scratch_verify(const struct saved *saved, pid_t process, pid_t launcher);
// A descriptor on that tmpfs, or -1 if there is none.
int scratch_open(const struct saved *saved, pid_t process);
int scratch_resize(int scratch, uint64_t bytes);
uint64_t scratch_bytes_used(int scratch);
bool scratch_is_full(int scratch);
