// What no sandbox can have chosen: the contents of lock files and build files that a start has found to be
// the user's own, and the packages that those have given to each repository. Only hashes are kept.
#pragma once

#include "base/intern.h"
#include "policy/provenance.h"

struct vouched {
    const struct context *context;
    struct provenance_user user;
    bool is_kept;        // Otherwise nothing is vouched for.
    bool doubts_times;   // Saving a file again may not make it the user's.
    struct intern saved; // The newest first.
    struct intern added;
};

#define AUTO_VOUCHED CLEANUP(vouched_free)

// Adds those of the files that have changed since a sandbox could last write them. The paths are resolved.
void vouched_load(struct vouched *vouched, const strings *files, size_t most_bytes);
bool vouched_has_file(struct vouched *vouched, const char *file, const struct buffer *content);
// For the context's repository.
bool vouched_has_package(struct vouched *vouched, const char *path);
void vouched_add_package(struct vouched *vouched, const char *path);
// `has_refused` says that the tables would differ if more were vouched for.
void vouched_save(const struct vouched *vouched, bool has_refused);
void vouched_free(struct vouched *vouched);
