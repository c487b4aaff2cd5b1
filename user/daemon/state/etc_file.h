// A configuration file as a sandbox sees it. `root` is NULL for the host's own.
#pragma once

#include <stdint.h>

// Changes when the file does, and is 1 if there is none.
uint64_t etc_file_version(const char *root, const char *path);
// Returns a string to free, or NULL.
char *etc_file_read(const char *root, const char *path);
