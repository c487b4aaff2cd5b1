// The host's name servers.
#pragma once

#include <stddef.h>
#include <sys/socket.h>

// As many as the C library uses.
#define MAX_SERVERS 3

struct server {
    struct sockaddr_storage address;
    socklen_t length;
};

struct servers {
    struct server items[MAX_SERVERS];
    size_t count; // At least 1.
};

// Those that /etc/resolv.conf names now.
const struct servers *servers_current(void);
