// How close a cgroup with no memory controller of its own is to the kernel's OOM killer.
#pragma once

#include <stdint.h>

struct headroom {
    uint64_t left;      // Bytes of memory and swap, under the host's and every ancestor's limit.
    uint64_t most_held; // It holds no more than this, which is far quicker to read than what it does hold.
};

struct headroom headroom_of(const char *path);
// Sets memory.high just short of each memory.max over it, so that the kernel slows a hog until the daemon has
// looked. It gives way as `left` shrinks, and so holds nobody for longer. With 0, it is lifted.
void headroom_reserve(const char *path, uint64_t left);
