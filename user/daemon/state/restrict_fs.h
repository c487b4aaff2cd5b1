// systemd's RestrictFileSystems=. Its BPF program looks a process's own cgroup up in a map, so the setting
// reaches no other cgroup, not even one beneath.
#pragma once

#include <stdint.h>

// Gives the cgroup with the id `to` whatever restriction the one at the path `caller` has.
int restrict_fs_copy(const char *caller, uint64_t to);
void restrict_fs_forget(uint64_t cgroup);
