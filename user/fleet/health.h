// What a host's last heartbeat says of it. A host can write anything there.
#pragma once

#include "bundle/bundle.h"

struct last_heartbeat {
    const char *host;
    const cJSON *heartbeat;     // NULL if there is none.
    uint64_t stored_ns, now_ns; // Both by the server's clock.
};

// A host's entry in `status --json`. `latest` is the server's bundle: empty if it has none, and with no
// number if it cannot be read.
cJSON *health_assess(struct last_heartbeat last, const struct bundle *latest);
