// The cgroup v2 tree. Cgroups are handled by id and descriptor, as a path can come to mean another.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

typedef VECTOR(pid_t) pid_list;
#define AUTO_PIDS CLEANUP(pid_list_free)

static inline void pid_list_free(pid_list *pids)
{
    free(pids->items);
}

// Where the tree is mounted, or NULL.
const char *cgroup_mount(void);
// Both return a descriptor. `path` is within the tree ("/a/b"), or includes the mount point.
int cgroup_open(const char *path);
int cgroup_open_id(uint64_t id);
// Makes a cgroup and its parents, and returns a descriptor.
int cgroup_make(const char *path);
uint64_t cgroup_id(int cgroup);
// The path within the tree, or NULL. Both return a string to free.
char *cgroup_path(int cgroup);
char *cgroup_of_process(pid_t pid);
unsigned cgroup_depth(const char *path);

int cgroup_add_process(int cgroup, pid_t pid);
// These count every descendant cgroup too.
bool cgroup_is_populated(int cgroup);
void cgroup_list_processes(int cgroup, pid_list *pids);
// The member that started first, which is a service's or a container's main one; or 0.
pid_t cgroup_oldest_process(int cgroup);
int cgroup_kill(int cgroup);
int cgroup_remove(int cgroup);
