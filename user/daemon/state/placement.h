// Where `run`'s sandboxes go in the cgroup tree.
//
// A cgroup that holds processes cannot hand controllers down, so a sandbox beneath its caller could have no
// limits of its own. It goes beside the caller instead, in the same slice or pod, within a mirror: a cgroup
// that all of that caller's sandboxes share, and that is kept at the caller's own limits and filters.
// Only a caller that a firewall rule names has its sandboxes beneath it.
#pragma once

#include "daemon/state/daemon.h"

// Makes the mirror for a process, and notes its cgroup in `saved`. Returns its path to free, or NULL.
char *placement_prepare(pid_t pid, struct saved *saved);
// The cgroups that hold its caller but not the sandbox, which its mirror stands for.
strings placement_list_passed(const struct sandbox *sandbox);
// Brings every mirror up to date with its caller, if that is due.
void placement_follow(void);
// Removes a launched sandbox's cgroup, and its mirror if no other is in it. Any other path is left.
// `id` is the cgroup's, in case it has gone already, or 0.
int placement_remove(const char *path, uint64_t id);
// Gives the cgroup at this path the controller, such as "memory". Fails if the tree cannot.
int placement_enable(const char *path, const char *controller);
