// The hosts' last heartbeats.
#pragma once

#include "base/intern.h"
#include "fleet/scan.h"

struct heartbeat {
    cJSON *json;        // NULL if it is none.
    uint64_t stored_ns; // 0 if the host has not reported.
};

struct census {
    struct scan scan;
    struct intern hosts;                 // With their NULs.
    VECTOR(struct heartbeat) heartbeats; // By the host's number.
    uint64_t now_ns;                     // By the server's clock.
};

#define AUTO_CENSUS CLEANUP(census_free)

struct census census_begin(struct connection *connection);
// Brings it up to now. It can be called again, and then reads only what is new.
int census_update(struct census *census);
// Adds the host if it is not there.
struct heartbeat *census_of(struct census *census, const char *host);
void census_free(struct census *census);
