// Each workspace's package caches on the host, and keeping them all within an age and a size.
#pragma once

#include <time.h>

#include "launch/identity.h"

// How long a workspace's caches outlast its last run, and how much all of them may hold. 0 is no limit.
struct cache_limits {
    long long days, megabytes;
};

// caches.c. Makes the directory if asked to, and marks it as used. Returns a descriptor that keeps it from
// being pruned for as long as it is open, or -1. Whatever is mounted there becomes writable, so no link is
// followed.
int caches_hold(const char *path, bool makes);
// For the end of a run. If a day has passed since the last pruning, starts the next in the background.
void caches_prune_when_due(const struct identity *user, const char *home);

// prune.c. `top` holds the workspaces' directories, among other things. It changes the working directory
// meanwhile.
void caches_prune(const char *top, struct cache_limits limits, time_t now);
