// The files that were saved from a user's scratch spaces: a directory for each sandbox, kept for a while.
#pragma once

#include "launch/launch.h"

// In a workspace's cache, which is all that a guest of `run --vm` can write besides the policy's places.
#define RESCUED_IN_CACHE "picket-rescued"

// Returns a string to free, or NULL if the user has no home.
char *rescued_store(const struct identity *user);
// Says where a sandbox's files are, and makes room for them by removing the oldest of the others.
void rescued_announce(const char *store, const char *sandbox);
// Has the next run announce them too, for when nobody may be listening now.
void rescued_announce_later(const char *store, const char *sandbox);
// For the start of a run. Announces what is due, and removes what has had its time.
void rescued_clean_up(const struct identity *user);
// Takes over and announces what a guest has left in the cache.
void rescued_adopt(const struct launch *launch);
