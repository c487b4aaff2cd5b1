#include "daemon/state/retries.h"

#include <string.h>

#include "base/clock.h"

// Past this, the denial that was seen longest ago is forgotten.
#define MAX_DENIALS 256

struct attempts {
    uint64_t time_ns, count;
};

struct retried {
    uint64_t denial, last_ns, total;
    bool is_exhausted;
    VECTOR(struct attempts) window; // Oldest first. They add up to `total`.
};

static struct retried *find(struct retry_counter *counter, uint64_t denial)
{
    struct retried *stalest = counter->denials.items;
    vector_each(retried, &counter->denials) {
        if (retried->denial == denial)
            return retried;
        stalest = retried->last_ns < stalest->last_ns ? retried : stalest;
    }
    if (!stalest || counter->denials.count < MAX_DENIALS) {
        vector_push(&counter->denials, {0});
        stalest = &counter->denials.items[counter->denials.count - 1];
    }
    free(stalest->window.items);
    *stalest = (struct retried){.denial = denial};
    return stalest;
}

bool retries_count(struct retry_counter *counter, uint64_t denial, uint64_t now_ns, uint64_t count)
{
    uint64_t window_ns = (uint64_t)(counter->cap.seconds * (double)NS_PER_SECOND);
    struct retried *retried = find(counter, denial);
    retried->is_exhausted &= now_ns < retried->last_ns + window_ns;
    retried->last_ns = now_ns > retried->last_ns ? now_ns : retried->last_ns;
    if (retried->is_exhausted)
        return false;

    size_t stale = 0;
    while (stale < retried->window.count && retried->window.items[stale].time_ns + window_ns <= now_ns)
        retried->total -= retried->window.items[stale++].count;
    retried->window.count -= stale;
    if (stale)
        memmove(retried->window.items, retried->window.items + stale, vector_bytes(&retried->window));
    if (retried->total + count > counter->cap.most) {
        retried->is_exhausted = true;
        retried->window.count = retried->total = 0;
        return true;
    }
    vector_push(&retried->window, {now_ns, count});
    retried->total += count;
    return false;
}

void retries_free(struct retry_counter *counter)
{
    vector_each(retried, &counter->denials)
        free(retried->window.items);
    free(counter->denials.items);
    *counter = (struct retry_counter){0};
}
