#include "event/notation.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "base/memory.h"
#include "shared/endpoint.h"

char *endpoint_format(const struct pk_endpoint *endpoint)
{
    char address[INET6_ADDRSTRLEN];
    if (pk_is_ipv4(endpoint))
        return format_string("%s:%u", inet_ntop(AF_INET, &endpoint->address[3], address, sizeof address),
                             endpoint->port);
    return format_string("[%s]:%u", inet_ntop(AF_INET6, endpoint->address, address, sizeof address),
                         endpoint->port);
}

char *file_id_format(uint64_t inode, uint64_t size)
{
    return format_string("%" PRIu64 ":%" PRIu64, inode, size);
}

bool file_id_parse(const char *text, uint64_t *inode, uint64_t *size)
{
    char *end;
    *inode = strtoull(text, &end, 10);
    *size = *end == ':' ? strtoull(end + 1, &end, 10) : 0;
    return *inode && !*end;
}
