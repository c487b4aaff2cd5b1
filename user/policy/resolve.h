// Finding what a path or a program's name leads to, as a sandbox would see it.
#pragma once

#include <sys/stat.h>

#include "policy/context.h"
#include "shared/tables.h"

struct resolve_options {
    const char *root; // NULL for our own.
    // If set, what these tables let a sandbox write is not trusted: it could have planted it.
    const struct pk_tables_header *writable;
    // If set, no program is found in its scratch space, which is just as open to planting.
    const struct context *sandbox;
    bool trusts_only_root; // Follows no symlink that another user owns.
};

// An absolute path with symlinks and ".." resolved as far as it exists. With no options, it follows no
// symlink. Returns a string to free.
char *resolve_path(const struct resolve_options *options, const char *path);
// The same for a path that may be relative to `directory`.
char *resolve_from(const struct resolve_options *options, const char *directory, const char *path);
// Adds the resolved path, and the path as it reads at each symlink on the way there.
void resolve_spellings(const struct resolve_options *options, const char *path, strings *spellings);
// The type and mode of what is at a resolved path, or 0 if nothing is.
mode_t resolve_mode(const struct resolve_options *options, const char *path);
// Appends where `name` is in each of the colon-separated directories, unresolved, in order.
void resolve_program(const struct resolve_options *options, const char *search_path, const char *name,
                     strings *found);
// The first of those, or NULL. Returns a string to free.
char *resolve_first_program(const struct resolve_options *options, const char *search_path, const char *name);
