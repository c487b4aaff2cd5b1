// Between the daemon and the resolver: one struct a packet. The resolver parses what the network
// sends, so the daemon trusts it with no map and checks every name itself.
#pragma once

#include <stdint.h>

#include "shared/limits.h"

// UDP and TCP, for IPv4 and then IPv6.
#define RESOLVER_SOCKETS 4
#define RESOLVER_MAX_ADDRESSES 64
#define RESOLVER_MAX_TTL 86400
// Under --ask. The C library gives a name server 5 tries of 30 s at most.
#define RESOLVER_MAX_WAIT_MS 140000

enum resolver_kind {
    // From the daemon.
    RESOLVER_ADD, // With the sandbox's sockets attached.
    RESOLVER_REMOVE,
    RESOLVER_VERDICT,
    RESOLVER_STORED,
    // From the resolver.
    RESOLVER_ASK,
    RESOLVER_STORE,
};

struct resolver_message {
    uint32_t kind;
    uint32_t ticket; // Repeated in the answer.
    uint64_t serial;
    uint32_t client_port;
    uint32_t ttl;
    uint32_t proceed;       // VERDICT: look the name up. STORED: the addresses are in force.
    uint32_t address_count; // In a VERDICT, those that picket itself gives the name, as for a mock.
    uint32_t addresses[RESOLVER_MAX_ADDRESSES][4];
    char name[PK_NAME_MAX + 1];
};
