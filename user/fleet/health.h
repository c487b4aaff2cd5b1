// What a host's last heartbeat says of it. A host can write anything there.
#pragma once

#include "bundle/bundle.h"
#include "fleet/heartbeats.h"

// A host's entry in `status --json`. `latest` is the server's bundle: empty if it has none, and with no
// number if it cannot be read.
cJSON *health_assess(const struct heartbeat *last, uint64_t now_ns, const struct bundle *latest);
