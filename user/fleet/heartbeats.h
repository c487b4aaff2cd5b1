// The hosts' last heartbeats.
#pragma once

#include "base/intern.h"
#include "fleet/scan.h"

struct heartbeat {
    cJSON *json;        // NULL if it is none.
    uint64_t stored_ns; // 0 if the host has not reported.
};

struct heartbeat_table {
    struct scan scan;
    struct intern hosts;                 // With their NULs.
    VECTOR(struct heartbeat) heartbeats; // By the host's number.
    uint64_t now_ns;                     // By the server's clock.
};

#define AUTO_HEARTBEAT_TABLE CLEANUP(heartbeats_free)

struct heartbeat_table heartbeats_begin(struct connection *connection);
// Brings it up to now. It can be called again, and then reads only what is new.
int heartbeats_update(struct heartbeat_table *table);
// Adds the host if it is not there.
struct heartbeat *heartbeats_find(struct heartbeat_table *table, const char *host);
void heartbeats_free(struct heartbeat_table *table);
