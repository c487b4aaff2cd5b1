// Noticing that a sandbox has reached a limit, from the counters that the kernel keeps.
#pragma once

#include "daemon/state/daemon.h"

// Logs each limit that is newly reached, and returns whether one has been that ends the sandbox.
bool limits_check(struct sandbox *sandbox);
void limits_log(struct sandbox *sandbox, const char *key, const char *amount, const char *rule);
// Whether a regular round has to check it. The pids controller announces a refused fork by itself.
bool limits_need_polling(const struct sandbox *sandbox);
// Before any is checked: what a cgroup's counters already hold was not this sandbox's doing.
void limits_start_watching(struct sandbox *sandbox);
