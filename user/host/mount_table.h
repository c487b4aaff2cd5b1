// A process's mounts, from its mountinfo file.
#pragma once

#include <sys/types.h>

#include "base/memory.h"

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
void mount_table_free(mount_table *mounts);
// The id of the mount that holds a path, which may be "" for the directory itself. 0 if there is none.
uint64_t mount_id_of(int directory, const char *path);
// Whether the directory's file system lies on another. The kernel then allows only one overlay more.
bool mount_is_stacked(int directory);
