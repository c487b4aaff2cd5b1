// The cgroup v2 tree. Cgroups are handled by id and descriptor, as a path can come to mean another.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

typedef VECTOR(pid_t) pid_list;

// The name of a cgroup that holds `run`'s sandboxes, alone or before "-" and a number.
#define CGROUP_MIRROR "picket"
#define CGROUP_DAEMON "/picket-daemon"

// Where the tree is mounted, or NULL.
const char *cgroup_mount(void);
// With the mount point. Returns a string to free.
char *cgroup_mounted_path(const char *path);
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
// Whether the path is that of a sandbox that `run` started.
bool cgroup_is_launched(const char *path);
bool cgroup_is_mirror(const char *path);

// One of its files, without the last line break, or NULL. Returns a string to free.
char *cgroup_read(int cgroup, const char *file);
// The file's one number or, with a key, the one on that line. 0 if there is none.
uint64_t cgroup_number(int cgroup, const char *file, const char *key);
// The same in a file's text, which may be NULL. With a name, the one in "KEY other=1 NAME=5".
uint64_t cgroup_figure(const char *text, const char *key, const char *name);
// Its memory without the caches, which would give way.
uint64_t cgroup_memory_held(int cgroup);

int cgroup_add_process(int cgroup, pid_t pid);
// These count every descendant cgroup too. One that did not open is empty, and removed already.
bool cgroup_is_populated(int cgroup);
int cgroup_list_processes(int cgroup, pid_list *pids);
// The member that started first, which is a service's or a container's main one; or 0.
pid_t cgroup_oldest_process(int cgroup);
int cgroup_kill(int cgroup);
int cgroup_remove(int cgroup);
void cgroup_remove_if_empty(const char *path);
