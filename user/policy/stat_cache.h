// Remembers what is at each path. A compilation asks about the same few directories thousands of times, and
// should also see each in one state only.
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct cached_stat {
    mode_t mode; // 0 if nothing is there.
    uid_t uid;
    uint64_t inode, size;
    char *link; // A symlink's contents.
};

// Does not follow a final symlink. Valid until the next call.
const struct cached_stat *stat_cache_get(const char *path);
void stat_cache_clear(void);
