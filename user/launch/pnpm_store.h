// pnpm notes its store's path in node_modules, and refuses to go on with another. So the sandbox's store has
// the same path as the user's: a private directory is mounted there, whose entries lead into the workspace's
// cache. No rule lets the sandbox write to that path, so the user's store is safe even without the mount.
#pragma once

#include "launch/cache_links.h"

// Names the store in the command's environment, which is where the rest of these find it.
void pnpm_store_choose(struct launch *launch);
// Appends the store's directory, if it is to get a private mount.
void pnpm_store_list_private(const struct launch *launch, strings *paths);
// Holds what has to stay visible of the user's store. Appends where each new slot is to be placed once the
// private mounts are made.
void pnpm_store_hold(const struct launch *launch, struct script *script, strings *targets);
// For the job, before its "confine".
void pnpm_store_fill(const struct launch *launch, struct script *script);
// For the job, after its "confine".
void pnpm_store_list_links(const struct launch *launch, cache_links *links, struct script *script);
