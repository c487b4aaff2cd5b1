// One network entry: an address or CIDR, a host name, or a Unix socket.
#pragma once

#include <stdbool.h>

#include "shared/tables.h"

// Where a probe's names lead, as it has no network.
#define PROBE_NETWORK "241.0.0.0/8"

enum destination_kind {
    DESTINATION_ADDRESS,
    DESTINATION_HOST,
    DESTINATION_LOCALHOST, // Both loopback addresses, whatever any resolver says.
    DESTINATION_UNIX,
};

struct destination {
    enum destination_kind kind;
    struct pk_endpoint endpoint; // Port 0 is any.
    unsigned prefix_bits;        // Of the 128.
    bool is_subdomains;          // It was written *.host.
    char host[PK_NAME_MAX + 1];  // In lower case, with no final dot.
    const char *path;            // Points into the text. An abstract name starts with "@".
};

int destination_parse(const char *text, struct destination *destination);
// Where a mock listens: a loopback address and a port.
int destination_parse_mock(const char *text, struct pk_endpoint *endpoint);
// Whether it is 0.0.0.0 or :: itself.
bool destination_is_wildcard(const struct destination *destination);

bool endpoint_parse_address(const char *text, struct pk_endpoint *endpoint);
// Lowers the case and drops a final dot. Returns false if that is no host name.
bool host_name_normalise(const char *text, char host[PK_NAME_MAX + 1]);
bool host_name_is_within(const char *host, const char *domain);
// `localhost` and the names beneath it, which always mean loopback (RFC 6761).
bool host_name_is_localhost(const char *host);
