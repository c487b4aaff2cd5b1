#include "daemon/react/dns.h"

#include <bpf/bpf.h>
#include <netinet/in.h>

#include "base/error.h"
#include "base/files.h"
#include "daemon/react/helper.h"
#include "daemon/react/waits.h"
#include "daemon/state/registry.h"
#include "host/process.h"

#define QUERY_BUFFER_BYTES (1 << 20)
#define PORT_ATTEMPTS 32

static void introduce_all(void);

static struct helper resolver = {"picket-resolver", introduce_all, dns_answer,
                                 sizeof(struct resolver_message)};

static void tell_resolver(const struct resolver_message *message, const int *sockets, size_t count)
{
    helper_send(&resolver, (struct packet){(void *)message, sizeof *message, (int *)sockets, count});
}

static void introduce(const struct sandbox *sandbox)
{
    size_t count = 0;
    while (count < RESOLVER_SOCKETS && sandbox->dns_sockets[count] >= 0)
        count++;
    if (count)
        tell_resolver(&(struct resolver_message){.kind = RESOLVER_ADD, .serial = sandbox->shared->serial},
                      sandbox->dns_sockets, count);
}

static void introduce_all(void)
{
    waits_forget_lookups();
    each_sandbox(sandbox)
        introduce(sandbox);
}

void dns_answer(void *message)
{
    if (lookups_answer(message))
        tell_resolver(message, NULL, 0);
}

int dns_start(void)
{
    return helper_start(&resolver);
}

// Binds to loopback at *port, or at any if that is 0. Free binding, as a new container's is still down.
static int make_socket(const struct sandbox *sandbox, int family, int type, __u16 *port)
{
    struct sockaddr_in ipv4 = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in6 ipv6 = {
        .sin6_family = AF_INET6, .sin6_port = htons(*port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    struct sockaddr *address = family == AF_INET ? (struct sockaddr *)&ipv4 : (struct sockaddr *)&ipv6;
    socklen_t length = family == AF_INET ? sizeof ipv4 : sizeof ipv6;
    struct pk_socket note = {
        .serial = sandbox->shared->serial, .slot = sandbox->shared->slot, .flags = PK_SOCKET_RESOLVER};

    AUTO_CLOSE int made = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made < 0 || setsockopt(made, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int)) < 0 ||
        bind(made, address, length) < 0 || getsockname(made, address, &length) < 0 ||
        (type == SOCK_STREAM && listen(made, SOMAXCONN) < 0) ||
        bpf_map_update_elem(picketd.kernel.maps[MAP_SOCKETS], &made, &note, BPF_ANY) < 0)
        return fail_errno("cannot make a socket for the sandbox's DNS");
    if (type == SOCK_DGRAM)
        setsockopt(made, SOL_SOCKET, SO_RCVBUFFORCE, &(int){QUERY_BUFFER_BYTES}, sizeof(int));
    *port = ntohs(family == AF_INET ? ipv4.sin_port : ipv6.sin6_port);
    return take_descriptor(&made);
}

static int make_pair(struct sandbox *sandbox, size_t index, int family)
{
    int result = -EADDRINUSE;
    for (int attempt = 0; result == -EADDRINUSE && attempt < PORT_ATTEMPTS; attempt++) {
        __u16 port = 0;
        AUTO_CLOSE int datagrams = make_socket(sandbox, family, SOCK_DGRAM, &port);
        result = datagrams < 0 ? datagrams : make_socket(sandbox, family, SOCK_STREAM, &port);
        if (result >= 0) {
            sandbox->dns_sockets[2 * index] = take_descriptor(&datagrams);
            sandbox->dns_sockets[2 * index + 1] = result;
            sandbox->shared->resolver_port[index] = port;
        }
    }
    return result < 0 ? result : 0;
}

int dns_open(struct sandbox *sandbox, pid_t process)
{
    sandbox->dns_process = process;
    sandbox->dns_namespace = process_namespace(process ? process : getpid(), "net");
    int home = -1;
    TRY(process_enter_network(process ? process : getpid(), &home));
    int result = make_pair(sandbox, 0, AF_INET);
    // A host without IPv6 has no use for the second pair.
    if (result == 0)
        make_pair(sandbox, 1, AF_INET6);
    process_leave_network(&home);
    introduce(sandbox);
    return result;
}

void dns_follow(struct sandbox *sandbox)
{
    if (!sandbox->saved.is_attached ||
        (sandbox->dns_process && process_namespace(sandbox->dns_process, "net") == sandbox->dns_namespace))
        return;
    sandbox->dns_process = registry_oldest_process(sandbox);
    uint32_t namespace = sandbox->dns_process ? process_namespace(sandbox->dns_process, "net") : 0;
    if (!namespace || namespace == sandbox->dns_namespace)
        return;
    dns_close(sandbox);
    if (dns_open(sandbox, sandbox->dns_process) < 0)
        say("sandbox %s can resolve no names: %s", sandbox->id, error_message());
}

void dns_close(struct sandbox *sandbox)
{
    if (sandbox->dns_sockets[0] >= 0)
        tell_resolver(&(struct resolver_message){.kind = RESOLVER_REMOVE, .serial = sandbox->shared->serial},
                      NULL, 0);
    for (size_t index = 0; index < RESOLVER_SOCKETS; index++)
        close_descriptor(&sandbox->dns_sockets[index]);
}
