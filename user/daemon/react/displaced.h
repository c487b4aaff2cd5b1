// What review has let each sandbox take away, so that it can be put back. It is kept in memory only, as the
// files may hold secrets.
#pragma once

#include "base/json.h"

// Takes "removed" and "kept" from a reviewer's report on `path`.
void displaced_note(uint64_t serial, const char *path, const cJSON *report);
// Sets "removed" to all of the sandbox's fingerprints, and "kept" to what was last taken from `path`.
void displaced_describe(uint64_t serial, const char *path, cJSON *job);
