// What the host lets a guest do with its files, whatever the guest's kernel has decided.
#pragma once

#include "launch/launch.h"

struct access {
    const struct launch *launch;
    strings runtime; // Files that picket itself reads in the guest, whatever the policy says. Resolved.
    strings covered; // Directories that a sandbox sees empty, whose real contents stay on the host.
};

int access_prepare(const struct launch *launch, struct access *access);

// Paths are absolute and resolved. To write a PK_KIND_SYMLINK is to make one.
bool access_allows(const struct access *access, const char *path, enum pk_kind kind, bool writing);
// For what has just been read from a file that was opened at that path. The user may have put a secret in it
// since, which the guest's kernel cannot see.
bool access_allows_read(const struct access *access, const char *path, int file);
bool access_allows_move(const struct access *access, const char *from, const char *to, enum pk_kind kind);
// Whether the policy itself allows access to the host's file. Audit mode and scratch space do not count.
bool access_is_granted(const struct launch *launch, const char *path, bool writing);

// Opens with O_PATH, through no symlink, and nothing on a kernel control file system. Returns a negative
// errno.
int access_locate(const char *path);
// What a guest may know of a path. Outside the folders that it can read, that is no more than its
// kernel needs to refuse, and log, an attempt as the host's would: the type, the mode and the owner.
int access_stat(const struct access *access, const char *path, struct stat *status);
