// Looking at files that a sandbox has made, or could have. Paths are absolute, and no symlink is ever
// followed.
#pragma once

#include "base/files.h"

#define CHANGE_HASH_DIGITS 64

// Returns a descriptor, or a negative errno. A directory or file of the user's own whose mode denies its
// owner is opened anyway, by changing its mode for a moment.
int content_force_open(const char *path, int flags);
// The same, but changes no mode.
int content_open(const char *path, int flags);
// Of the host's file. Where there is none, sets st_mode to 0.
int content_stat(const char *path, struct stat *status);
// The flags with which to open a file or a symlink for the functions below.
int content_flags(mode_t mode);

// SHA-256 of a file's content or a symlink's target. Each takes a failure to open in place of a descriptor.
int content_hash(int opened, char hash[CHANGE_HASH_DIGITS + 1]);
bool content_has_hash(int opened, const char *hash);
// Whether all of one regular file is the start of another.
bool content_starts_with(int whole, int part);
// The target of a symlink, or of one that a checkpoint keeps as a file. Returns a string to free, or NULL.
char *content_read_link(int opened);
// chmod, for a descriptor that may be O_PATH.
int content_set_mode(int opened, mode_t mode);

// What an undo puts back. No file is made setuid or setgid, as it may come back with another owner.
static inline mode_t content_restorable_mode(mode_t mode)
{
    return S_ISDIR(mode) ? mode : mode & (S_IFMT | ACCESSPERMS);
}

// Differs once a file's content or attributes have changed. Never 0.
uint64_t content_stamp(const struct stat *status);
bool content_has_stamp(const struct stat *status, uint64_t stamp);
// Drops the ctime from a stamp, so that a link or a rename does not change it.
uint64_t content_loosen_stamp(uint64_t stamp);
// Updates only the ctime in a stamp, after picket itself has linked the file.
uint64_t content_renew_stamp(const struct stat *status, uint64_t stamp);
