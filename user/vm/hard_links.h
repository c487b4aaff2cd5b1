// A file may be changed only if the guest may write every one of its names, or an edit in the workspace would
// reach a package store or another repository. An inode counts its names but does not list them, so they are
// looked for beside the file, and wherever the guest has linked or moved it.
#pragma once

#include <sys/stat.h>

#include "vm/access.h"

struct link_note {
    dev_t device;
    ino_t inode;
    char *directory;
};

// Only hints: one that is stale or missing lets nothing through.
struct hard_links {
    VECTOR(struct link_note) notes;
    size_t oldest;
};

// The file has a name at `path`.
void hard_links_note(struct hard_links *links, const struct stat *file, const char *path);
// A directory was renamed.
void hard_links_follow(struct hard_links *links, const char *from, const char *to);
// `path` is writable, and is where the file was found. It may have lost that name since.
bool hard_links_are_writable(const struct hard_links *links, const struct access *access,
                             const struct stat *file, const char *path);
void hard_links_free(struct hard_links *links);
