// systemd's RestrictFileSystems=. Its BPF program looks a process's own cgroup up in a map, so the setting
// reaches no other cgroup, not even one beneath.
#pragma once

#include <stdint.h>

// Both take cgroup ids. The first gives `to` whatever restriction `from` has.
int restrict_fs_copy(uint64_t from, uint64_t to);
void restrict_fs_forget(uint64_t cgroup);
