#include "fleet/bucket.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

#define TIMEOUT_NS (20 * NS_PER_SECOND)
#define RETRY_US 200000

int bucket_next(struct scan *scan, natsMsg **message)
{
    uint64_t deadline = clock_since_boot() + TIMEOUT_NS;
    for (;; usleep(RETRY_US)) {
        int result = scan_next(scan, message);
        if (result == -ENOENT)
            return fail(ENOENT, "%s; `picket fleet setup` makes the buckets", error_message());
        if ((result != -EAGAIN && result != -ETIMEDOUT) || clock_since_boot() > deadline)
            return result == -EAGAIN ? -ETIMEDOUT : result;
    }
}
