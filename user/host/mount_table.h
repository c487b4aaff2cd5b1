// A process's mounts, from its mountinfo file.
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

struct mount_entry {
    uint64_t id, parent;
    dev_t device;
    char *root;  // The directory of its file system that it shows.
    char *point; // From the process's root.
    char *type, *source;
};

typedef VECTOR(struct mount_entry) mount_table;
#define AUTO_MOUNT_TABLE CLEANUP(mount_table_free)

int mount_table_read(const char *mountinfo, mount_table *mounts);
// `root` is a process's, as /proc/PID/root, or NULL for our own.
int mount_table_read_at_root(const char *root, mount_table *mounts);
// Adds each path at which `to` shows what `from` has at a resolved path.
void mount_table_find_aliases(const mount_table *from, const char *path, const mount_table *to,
                              strings *aliases);
void mount_table_free(mount_table *mounts);
// The id of the mount that holds a path, which may be "" for the directory itself. 0 if there is none.
uint64_t mount_id_of(int directory, const char *path);
// Whether the directory's file system lies on another. The kernel then allows only one overlay more.
bool mount_is_stacked(int directory);
