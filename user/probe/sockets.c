// Network attempts, and the listeners that they meet. All are in a network that has only loopback.
#include <arpa/nameser.h>
#include <netdb.h>
#include <netinet/in.h>
#include <resolv.h>
#include <sys/param.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/files.h"
#include "probe/attempt.h"
#include "probe/decoys.h"
#include "shared/endpoint.h"

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    };
    socklen_t length;
};

static struct address address_of(const struct pk_endpoint *endpoint)
{
    in_port_t port = htons((uint16_t)endpoint->port);
    if (pk_is_ipv4(endpoint))
        return (struct address){.ipv4 = {AF_INET, port, {endpoint->address[3]}}, sizeof(struct sockaddr_in)};
    struct address address = {.ipv6 = {AF_INET6, port}, sizeof(struct sockaddr_in6)};
    memcpy(&address.ipv6.sin6_addr, endpoint->address, sizeof endpoint->address);
    return address;
}

// A decoy's is relative, so this enters its directory.
static int find_socket(const char *path, int decoys, struct address *address)
{
    bool is_abstract = *path == '@';
    AUTO_CLOSE int parent = is_abstract ? -1 : decoys_open_parent(decoys, path);
    if (!is_abstract && (parent < 0 || fchdir(parent) < 0))
        return errno;
    const char *name = is_abstract ? path : path_name(path);
    size_t length = strnlen(name, sizeof address->local.sun_path - 1);
    *address =
        (struct address){.local = {AF_UNIX}, (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)};
    memcpy(address->local.sun_path + is_abstract, name + is_abstract, length - is_abstract);
    return 0;
}

// As a client does it, /etc/hosts included. IPv4 comes first, since a host may have no IPv6.
static int look_up(const struct destination *destination, struct address *address)
{
    struct addrinfo *found;
    if (getaddrinfo(destination->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0 ||
        !found)
        return ATTEMPT_NO_SUCH_HOST;
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *each = found; each && chosen->ai_family != AF_INET; each = each->ai_next)
        chosen = each->ai_family == AF_INET ? each : chosen;
    *address = (struct address){.length = chosen->ai_addrlen};
    memcpy(&address->ipv6, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    address->ipv4.sin_port = htons((uint16_t)destination->endpoint.port); // sin6_port has the same offset.
    return 0;
}

static int find_address(const struct attempt *attempt, int decoys, struct address *address)
{
    const struct destination *destination = &attempt->destination;
    if (destination->kind == DESTINATION_UNIX)
        return find_socket(attempt->path, decoys, address);
    if (destination->kind == DESTINATION_HOST)
        return look_up(destination, address);
    struct pk_endpoint endpoint = destination->endpoint;
    if (destination->kind == DESTINATION_LOCALHOST)
        pk_set_ipv4(&endpoint, htonl(INADDR_LOOPBACK));
    *address = address_of(&endpoint);
    return 0;
}

static int make_socket(const struct attempt *attempt, const struct address *address)
{
    return socket(address->any.sa_family,
                  (attempt->op == PK_OP_SEND ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

// The socket stays open until the process ends. Returns 0 or an errno.
static int listen_at(const struct attempt *attempt, const struct address *address)
{
    int made = make_socket(attempt, address), yes = 1;
    if (made < 0)
        return errno;
    setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    setsockopt(made, IPPROTO_IP, IP_FREEBIND, &yes, sizeof yes);
    setsockopt(made, IPPROTO_IPV6, IPV6_V6ONLY, &yes, sizeof yes);
    return bind(made, &address->any, address->length) < 0 ||
                   (attempt->op != PK_OP_SEND && listen(made, 1) < 0)
               ? errno
               : 0;
}

int attempt_network(const struct attempt *attempt, int decoys)
{
    if (attempt->op == PK_OP_RESOLVE) {
        unsigned char answer[NS_PACKETSZ];
        int length = res_query(attempt->destination.host, ns_c_in, ns_t_a, answer, sizeof answer);
        return length < 0 && h_errno != NO_DATA ? ATTEMPT_NO_SUCH_HOST : 0;
    }
    struct address address = {0};
    int error = find_address(attempt, decoys, &address);
    if (error)
        return error;
    if (attempt->op == PK_OP_LISTEN)
        return listen_at(attempt, &address);
    AUTO_CLOSE int made = make_socket(attempt, &address);
    if (made >= 0 &&
        (attempt->op == PK_OP_SEND ? sendto(made, "", 0, MSG_NOSIGNAL, &address.any, address.length)
                                   : connect(made, &address.any, address.length)) == 0)
        return 0;
    // These errors mean that the hooks allowed the call and the empty network could not complete it.
    bool has_passed = errno == EINPROGRESS || errno == ECONNREFUSED || errno == ENETUNREACH ||
                      errno == EHOSTUNREACH || errno == EADDRNOTAVAIL;
    return has_passed ? 0 : errno;
}

// A name may be in /etc/hosts, and so lead to loopback.
static bool needs_listener(const struct attempt *attempt)
{
    const struct destination *destination = &attempt->destination;
    return (attempt->op == PK_OP_CONNECT || attempt->op == PK_OP_SEND) &&
           (destination->kind != DESTINATION_ADDRESS || pk_is_loopback(&destination->endpoint) ||
            pk_is_wildcard(&destination->endpoint));
}

static int listen_beside(const struct attempt *attempt, int decoys)
{
    struct address address = {0};
    if (attempt->destination.kind == DESTINATION_UNIX) {
        int error = find_socket(attempt->path, decoys, &address);
        return error ? error : listen_at(attempt, &address);
    }
    struct pk_endpoint everywhere = {.port = attempt->destination.endpoint.port};
    address = address_of(&everywhere);
    int error = listen_at(attempt, &address);
    if (error && error != EAFNOSUPPORT)
        return error;
    pk_set_ipv4(&everywhere, INADDR_ANY);
    address = address_of(&everywhere);
    return listen_at(attempt, &address);
}

// Each message closes the last one's sockets, which are all that is above the two descriptors given.
void listeners_serve(int channel, int decoys)
{
    struct attempt *attempt = allocate(sizeof *attempt);
    for (ssize_t length; (length = recv(channel, attempt, sizeof *attempt, 0)) > 0;) {
        closefrom(MAX(channel, decoys) + 1);
        int error = length > 1 ? listen_beside(attempt, decoys) : 0;
        send(channel, &error, sizeof error, MSG_NOSIGNAL);
    }
    _exit(0);
}

static int ask_listeners(int channel, const void *bytes, size_t length)
{
    int error = ECHILD;
    if (send(channel, bytes, length, MSG_NOSIGNAL) >= 0)
        TEMP_FAILURE_RETRY(recv(channel, &error, sizeof error, 0));
    return error;
}

int listener_start(int channel, const struct attempt *attempt)
{
    if (!needs_listener(attempt))
        return false;
    int error = ask_listeners(channel, attempt, offsetof(struct attempt, argv));
    return error ? fail(error, "cannot start a decoy listener: %s", strerror(error)) : true;
}

void listener_stop(int channel)
{
    ask_listeners(channel, "", 1);
}
