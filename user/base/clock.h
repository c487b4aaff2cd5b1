#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

// The clock of the kernel programs: it counts from boot, suspend included, and cannot be set.
static inline uint64_t clock_since_boot(void)
{
    return clock_ns(CLOCK_BOOTTIME);
}

// The same instant always gives the same time, until somebody sets the clock.
uint64_t clock_to_wall(uint64_t since_boot);
