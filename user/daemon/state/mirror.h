// Copies what limits or filters some cgroups onto another. See placement.h.
#pragma once

#include "base/memory.h"

// `sources` are paths, each the parent of the next.
int mirror_update(const strings *sources, const char *mirror);
// Detaches every BPF program of one attach type.
void mirror_drop_programs(int cgroup, int type);

// leftover.c. `setting` is what the cgroup's `file` holds. Returns the same with each limit lowered, to free.
char *leftover(int cgroup, const char *file, const char *setting);
