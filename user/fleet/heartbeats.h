// The hosts' last heartbeats.
#pragma once

#include "bundle/bundle.h"

struct heartbeat {
    char *host;
    cJSON *json;        // NULL if it is none.
    uint64_t stored_ns; // By the server's clock, or 0 if the host has not reported.
};

extern struct heartbeat_table {
    VECTOR(struct heartbeat) hosts;
    uint64_t now_ns; // By the server's clock.
} heartbeats;

// Brings them up to now. It can be called again, and then reads only what is new.
int heartbeats_update(void);
// Adds the host if it is not there.
struct heartbeat *heartbeats_find(const char *host);

// health.c: a host's entry in `status --json`. `latest` is the server's bundle: empty if it has none, and
// with no number if it cannot be read.
cJSON *health_assess(const struct heartbeat *last, uint64_t now_ns, const struct bundle *latest);
