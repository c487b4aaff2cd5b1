#include "base/clock.h"

#include <stdlib.h>

#define JITTER_NS (50 * (long long)NS_PER_MS)

uint64_t clock_to_wall(uint64_t since_boot)
{
    static uint64_t boot_time;
    uint64_t measured = clock_ns(CLOCK_REALTIME) - clock_since_boot();
    // The two clocks cannot be read at once. A second reading shows whether the difference is a scheduling
    // delay or a clock change.
    if (llabs((long long)(measured - boot_time)) > JITTER_NS) {
        measured = clock_ns(CLOCK_REALTIME) - clock_since_boot();
        if (llabs((long long)(measured - boot_time)) > JITTER_NS)
            boot_time = measured;
    }
    return boot_time + since_boot;
}
