#include "vm/sockets.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/files.h"
#include "shared/endpoint.h"

union address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

bool sockets_read_address(const struct sockaddr_storage *address, struct pk_endpoint *endpoint)
{
    union address known;
    memcpy(&known, address, sizeof known);
    // Both families keep the port in one place.
    endpoint->port = ntohs(known.ipv4.sin_port);
    if (address->ss_family == AF_INET)
        pk_set_ipv4(endpoint, known.ipv4.sin_addr.s_addr);
    else
        memcpy(endpoint->address, &known.ipv6.sin6_addr, sizeof endpoint->address);
    return address->ss_family == AF_INET || address->ss_family == AF_INET6;
}

static int make_socket(const struct pk_endpoint *endpoint, union address *address)
{
    in_port_t port = htons((uint16_t)endpoint->port);
    address->ipv6 = (struct sockaddr_in6){AF_INET6, port};
    memcpy(&address->ipv6.sin6_addr, endpoint->address, sizeof endpoint->address);
    if (pk_is_ipv4(endpoint))
        address->ipv4 = (struct sockaddr_in){AF_INET, port, {endpoint->address[3]}};
    return socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int sockets_listen(const struct pk_endpoint *endpoint)
{
    union address address;
    AUTO_CLOSE int made = make_socket(endpoint, &address);
    return made < 0 || bind(made, &address.any, sizeof address) < 0 || listen(made, SOMAXCONN) < 0
               ? -1
               : take_descriptor(&made);
}

int sockets_connect(const struct pk_endpoint *endpoint)
{
    union address address;
    AUTO_CLOSE int made = make_socket(endpoint, &address);
    return made < 0 || (connect(made, &address.any, sizeof address) < 0 && errno != EINPROGRESS)
               ? -1
               : take_descriptor(&made);
}

void sockets_carry(struct mux *mux, uint32_t stream, int connection)
{
    // The sender has gathered its bytes already.
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    mux_add(mux, (struct stream){stream, connection, fcntl(connection, F_DUPFD_CLOEXEC, 0),
                                 .is_connection = true});
}
