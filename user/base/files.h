// Reading and writing whole files, and taking paths apart.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"

// Some are held only to be closed, which clang does not count as a use.
#define AUTO_CLOSE CLEANUP(close_descriptor) __attribute__((unused))

// Closes it if it is open, keeping errno, and sets it to -1.
void close_descriptor(int *descriptor);

static inline int take_descriptor(int *descriptor)
{
    int taken = *descriptor;
    *descriptor = -1;
    return taken;
}

// Appends everything up to the end of input. More than `limit` bytes is -EFBIG.
int descriptor_read(int descriptor, size_t limit, struct buffer *contents);
int descriptor_write(int descriptor, const void *bytes, size_t length);
// A path that reopens what the descriptor holds. Returns a string to free.
#define descriptor_path(descriptor) format_string("/proc/self/fd/%d", descriptor)
// The target of a symlink that was opened with O_PATH. Returns a string to free, or NULL.
char *descriptor_read_link(int descriptor);

static inline bool stat_is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

int file_read(int directory, const char *path, size_t limit, struct buffer *contents);
// Writes to a file that exists, such as a cgroup's.
int file_write(int directory, const char *path, const char *text);
// Replaces a file atomically.
int file_replace(const char *path, const char *text, mode_t mode);
// Makes or empties a file that only its owner can open, and returns a descriptor to write to it. A pipe or a
// device is opened as it is.
int file_open_private(const char *path, int flags);
// Makes the directory and its parents. One that exists is left as it is.
int directory_make(const char *path, mode_t mode);
// The names in a directory, sorted, without "." and "..".
int directory_list(int directory, const char *path, strings *names);
// openat2, for which glibc has no wrapper. Returns a descriptor or -1.
int open_resolving(int directory, const char *path, int flags, unsigned resolve);

// Follows symlinks.
bool path_is_directory(const char *path);
const char *path_name(const char *path);
// Whether `path` is `directory` or lies beneath it, by whole components.
bool path_is_within(const char *path, const char *directory);
bool path_is_within_any(const char *path, const strings *directories);
// Puts each directory right before what lies beneath it.
void paths_sort(strings *paths);
// Each returns a string to free.
char *path_join(const char *directory, const char *name);
char *path_parent(const char *path);
// A path of another root directory's, as this process reaches it. `root` is NULL for our own.
char *path_in_root(const char *root, const char *path);
// From the current directory, unless it is absolute already. Nothing is resolved.
char *path_absolute(const char *path);
