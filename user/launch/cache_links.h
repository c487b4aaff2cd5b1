// Links in the workspace's cache to what the sandbox may use of the user's own caches. A tool that is pointed
// at the first then still finds the second. The sandbox's rules judge both making and following them.
#pragma once

#include "launch/launch.h"

struct cache_link {
    char *link, *target;
};

typedef VECTOR(struct cache_link) cache_links;

// Appends the paths beneath a directory that match, or with no wildcards the directory if it exists.
void cache_links_expand(const char *directory, const char *wildcards, strings *paths);
// The first of a profile's "$VARIABLE/PATH" and "~/PATH" that is set. Returns a string to free, or NULL.
char *cache_links_find_place(const struct context *context, const cJSON *places, bool may_be_moved);
// Whether the sandbox may read or write what a path leads to.
bool cache_links_can_use(const struct launch *launch, const char *path, bool writing);
// For the job, after its "confine".
void cache_links_plan(const struct launch *launch, struct script *script);
