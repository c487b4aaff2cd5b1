// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The cgroup programs, which run after the LSM hooks have let a destination through: they send DNS
// to picket's resolver and mocked destinations to their stand-ins, and tell a sandbox's own
// loopback listeners from everybody else's. They sit on the root cgroup, because such programs
// follow the socket's cgroup and a sandbox can be handed a socket made outside it.
#include "network.h"

#define PROCEED 1
#define REFUSE 0

#define TCP_FLAGS_OFFSET 13
#define TCP_SYN 0x02
#define TCP_ACK 0x10

struct packet {
    struct pk_endpoint source;
    struct pk_endpoint destination;
    __u32 protocol;
    __u32 socket_port;
    __u32 header_bytes;
    __u32 opens; // A datagram, or a connection's first segment.
};

// Whether `destination` is a socket of somebody else's. With no socket there, the kernel refuses by itself.
PK_INLINE bool is_foreign(void *context, const struct pk_sandbox *sandbox, __u32 protocol,
                          const struct pk_endpoint *source, const struct pk_endpoint *destination)
{
    struct bpf_sock_tuple tuple = {0};
    __u32 size = sizeof tuple.ipv6;
    if (pk_is_ipv4(destination)) {
        tuple.ipv4.saddr = source->address[3];
        tuple.ipv4.daddr = destination->address[3];
        tuple.ipv4.sport = bpf_htons(source->port);
        tuple.ipv4.dport = bpf_htons(destination->port);
        size = sizeof tuple.ipv4;
    } else {
        __builtin_memcpy(tuple.ipv6.saddr, source->address, sizeof source->address);
        __builtin_memcpy(tuple.ipv6.daddr, destination->address, sizeof destination->address);
        tuple.ipv6.sport = bpf_htons(source->port);
        tuple.ipv6.dport = bpf_htons(destination->port);
    }
    struct bpf_sock *found = protocol == IPPROTO_TCP
                                 ? bpf_sk_lookup_tcp(context, &tuple, size, BPF_F_CURRENT_NETNS, 0)
                                 : bpf_sk_lookup_udp(context, &tuple, size, BPF_F_CURRENT_NETNS, 0);
    if (!found)
        return false;
    const struct pk_socket *note = bpf_sk_storage_get(&sockets, found, NULL, 0);
    // The verifier lets this kind of pointer reach only a few fields; a copy of it is just an address.
    struct bpf_sock *spilled = found;
    struct sock *sock = NULL;
    bpf_probe_read_kernel(&sock, sizeof(void *), &spilled);
    bool is_own = (note && (note->flags & PK_SOCKET_RESOLVER) && note->serial == sandbox->serial) ||
                  pk_holds_socket(sandbox, sock);
    bpf_sk_release(found);
    return !is_own;
}

// Works out where the event's endpoint really leads, into event.mock.
PK_INLINE void follow_route(struct bpf_sock_addr *context, struct pk_hook *hook,
                            const struct pk_sandbox *sandbox, int route)
{
    struct pk_request *request = &hook->request;
    struct pk_endpoint *asked = &request->event.endpoint, *actual = &request->event.mock;
    if (route != PK_ROUTE_MOCK)
        *actual = *asked;
    if (route == PK_ROUTE_RESOLVER) {
        pk_set_loopback(actual);
        actual->port = pk_resolver_port(sandbox, asked);
    }
    if (!pk_is_loopback(actual) && route == PK_ROUTE_DIRECT)
        return;

    bool own_only = route != PK_ROUTE_DIRECT && route != PK_ROUTE_MOCK && route != PK_ROUTE_PROBE;
    struct pk_endpoint source = *actual;
    source.port = 0;
    if (own_only && is_foreign(context, sandbox, context->protocol, &source, actual)) {
        pk_conclude(request, PK_EGRESS_DENIED, PK_RULE_EGRESS);
        if (route == PK_ROUTE_OWN_UNDER_CEILING || route == PK_ROUTE_OWN_IF_ENFORCED)
            request->event.flags |= PK_EVENT_CEILING;
        pk_scan_begin(request, PK_ROOT_ADDRESS); // Reloads the policy's flags, after the ceiling's.
        if (route == PK_ROUTE_OWN_IF_ENFORCED)
            request->tables_flags |= PK_TABLES_AUDIT;
        if ((route != PK_ROUTE_OWN_LISTENER && route != PK_ROUTE_OWN_IF_ENFORCED) ||
            pk_apply_audit_mode(request))
            return;
        own_only = false;
    }
    own_only &= route != PK_ROUTE_OWN_IF_ENFORCED;
    struct pk_socket *note = pk_note_socket(sandbox, context->sk);
    if (!note) {
        pk_deny_unjudgeable(request);
        return;
    }
    if (route == PK_ROUTE_PROBE)
        __sync_fetch_and_or(&note->flags, PK_SOCKET_PROBE);
    else if (own_only)
        __sync_fetch_and_or(&note->flags,
                            PK_SOCKET_OWN_ONLY | (route == PK_ROUTE_RESOLVER ? PK_SOCKET_ASKS_DNS : 0));
    else
        note->granted = *actual;
    if (route == PK_ROUTE_MOCK || route == PK_ROUTE_RESOLVER) {
        struct task_struct *task = pk_current();
        note->pid = BPF_CORE_READ(task, tgid);
        note->asked = *asked;
        note->steered = *actual;
    }
}

enum family_need {
    NEEDS_IPV4,
    NEEDS_IPV6, // sendmsg6 cannot be turned to an IPv4-mapped address.
    TAKES_EITHER,
};

// Returns PROCEED with `endpoint` changed to where the socket is to go, or REFUSE.
PK_INLINE int steer(struct bpf_sock_addr *context, __u32 op, struct pk_endpoint *endpoint,
                    enum family_need need)
{
    if (context->protocol != IPPROTO_TCP && context->protocol != IPPROTO_UDP)
        return PROCEED;
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (!sandbox || pk_creds_overridden())
        return PROCEED;
    struct pk_hook *hook = pk_begin(sandbox, op);
    if (!hook)
        return REFUSE;
    struct pk_request *request = &hook->request;
    request->event.endpoint = *endpoint;
    int route = pk_choose_route(hook, context->protocol);
    if (route == PK_ROUTE_DIRECT || route == PK_ROUTE_RESOLVER || route == PK_ROUTE_PROBE)
        pk_leave_unlogged(hook);
    if (route != PK_ROUTE_DENIED)
        follow_route(context, hook, sandbox, route);
    if (!request->error && need != TAKES_EITHER && pk_is_ipv4(&request->event.mock) != (need == NEEDS_IPV4))
        pk_conclude(request, PK_EGRESS_DENIED, request->event.rule);
    *endpoint = request->event.mock;
    // The LSM hook has counted a direct attempt. Only here are the others known to be allowed.
    if (route == PK_ROUTE_MOCK || route == PK_ROUTE_OWN_LISTENER || route == PK_ROUTE_OWN_UNDER_CEILING ||
        route == PK_ROUTE_OWN_IF_ENFORCED)
        pk_inject_on_destination(hook);
    int result = pk_end(hook);
    if (result)
        bpf_set_retval(result);
    return result ? REFUSE : PROCEED;
}

PK_INLINE void read_ipv4(const struct bpf_sock_addr *context, struct pk_endpoint *endpoint)
{
    pk_set_ipv4(endpoint, context->user_ip4);
    endpoint->port = bpf_ntohs(context->user_port);
}

PK_INLINE void write_ipv4(struct bpf_sock_addr *context, const struct pk_endpoint *endpoint)
{
    context->user_ip4 = endpoint->address[3];
    context->user_port = bpf_htons(endpoint->port);
}

PK_INLINE void read_ipv6(const struct bpf_sock_addr *context, struct pk_endpoint *endpoint)
{
    for (int word = 0; word < 4; word++)
        endpoint->address[word] = context->user_ip6[word];
    endpoint->port = bpf_ntohs(context->user_port);
}

PK_INLINE void write_ipv6(struct bpf_sock_addr *context, const struct pk_endpoint *endpoint)
{
    // Otherwise clang 19 keeps the address that read_ipv6 used, and the verifier allows none into a context.
    __asm__ volatile("" : "+r"(context));
    for (int word = 0; word < 4; word++)
        context->user_ip6[word] = endpoint->address[word];
    context->user_port = bpf_htons(endpoint->port);
}

#define STEERING_PROGRAM(name, family, op, need)                                                             \
    SEC("cgroup/" #name) int name(struct bpf_sock_addr *context)                                             \
    {                                                                                                        \
        struct pk_endpoint endpoint;                                                                         \
        read_##family(context, &endpoint);                                                                   \
        if (steer(context, op, &endpoint, need) == REFUSE)                                                   \
            return REFUSE;                                                                                   \
        write_##family(context, &endpoint);                                                                  \
        return PROCEED;                                                                                      \
    }

STEERING_PROGRAM(connect4, ipv4, PK_OP_CONNECT, NEEDS_IPV4)
STEERING_PROGRAM(connect6, ipv6, PK_OP_CONNECT, TAKES_EITHER)
STEERING_PROGRAM(sendmsg4, ipv4, PK_OP_SEND, NEEDS_IPV4)
STEERING_PROGRAM(sendmsg6, ipv6, PK_OP_SEND, NEEDS_IPV6)

// Clients check that an answer comes from where they sent the question.
#define RESTORING_PROGRAM(name, family)                                                                      \
    SEC("cgroup/" #name) int name(struct bpf_sock_addr *context)                                             \
    {                                                                                                        \
        const struct pk_socket *note = bpf_sk_storage_get(&sockets, context->sk, NULL, 0);                   \
        struct pk_endpoint peer;                                                                             \
        read_##family(context, &peer);                                                                       \
        if (note && note->steered.port && pk_same_endpoint(&peer, &note->steered))                           \
            write_##family(context, &note->asked);                                                           \
        return PROCEED;                                                                                      \
    }

RESTORING_PROGRAM(recvmsg4, ipv4)
RESTORING_PROGRAM(recvmsg6, ipv6)
RESTORING_PROGRAM(getpeername4, ipv4)
RESTORING_PROGRAM(getpeername6, ipv6)

PK_INLINE bool read_addresses(struct __sk_buff *buffer, struct packet *packet)
{
    __u32 header[10];
    if (bpf_skb_load_bytes(buffer, 0, header, 5 * sizeof *header))
        return false;
    __u8 first = (__u8)header[0];
    if (first >> 4 == 4) {
        pk_set_ipv4(&packet->source, header[3]);
        pk_set_ipv4(&packet->destination, header[4]);
        packet->header_bytes = (first & 0xf) * 4;
        return true;
    }
    if (bpf_skb_load_bytes(buffer, 0, header, sizeof header))
        return false;
    __builtin_memcpy(packet->source.address, header + 2, sizeof packet->source.address);
    __builtin_memcpy(packet->destination.address, header + 6, sizeof packet->destination.address);
    packet->header_bytes = sizeof header;
    return true;
}

PK_INLINE bool read_ports(struct __sk_buff *buffer, struct packet *packet)
{
    __be16 ports[2] = {0};
    __u8 flags = TCP_SYN;
    bool is_read = !bpf_skb_load_bytes(buffer, packet->header_bytes, ports, sizeof ports) &&
                   (packet->protocol != IPPROTO_TCP ||
                    !bpf_skb_load_bytes(buffer, packet->header_bytes + TCP_FLAGS_OFFSET, &flags, 1));
    packet->source.port = bpf_ntohs(ports[0]);
    packet->destination.port = bpf_ntohs(ports[1]);
    packet->opens = (flags & (TCP_SYN | TCP_ACK)) == TCP_SYN;
    return is_read;
}

// The note of a packet's socket, if it has all of `flags` and is a live sandbox's. Otherwise NULL.
PK_INLINE const struct pk_socket *inspect(struct __sk_buff *buffer, __u32 flags, struct packet *packet)
{
    struct bpf_sock *sock = buffer->sk;
    sock = sock ? bpf_sk_fullsock(sock) : NULL;
    if (!sock)
        return NULL;
    const struct pk_socket *note = bpf_sk_storage_get(&sockets, sock, NULL, 0);
    if (!note || (note->flags & flags) != flags)
        return NULL;
    const struct pk_sandbox *sandbox = pk_sandbox_at(note->slot);
    if (!sandbox || sandbox->serial != note->serial)
        return NULL;
    packet->protocol = sock->protocol;
    packet->socket_port = sock->src_port;
    return note;
}

// NULL if that cannot be done, and then the packet must be dropped.
PK_INLINE struct pk_hook *begin_on_packet(const struct pk_socket *note, __u32 op, const struct packet *packet)
{
    const struct pk_sandbox *sandbox = pk_sandbox_at(note->slot);
    struct pk_hook *hook = sandbox ? pk_begin(sandbox, op) : NULL;
    if (hook) {
        hook->silent = true;
        hook->request.event.endpoint = packet->destination;
        hook->request.event.flags = PK_EVENT_ENDPOINT | PK_EVENT_NO_PROCESS;
    }
    return hook;
}

PK_INLINE int refuse_to_send(const struct pk_socket *note, const struct packet *packet)
{
    struct pk_hook *hook = begin_on_packet(note, PK_OP_SEND, packet);
    if (hook) {
        pk_conclude(&hook->request, PK_EGRESS_DENIED, PK_RULE_EGRESS);
        pk_finish(hook);
    }
    return REFUSE;
}

// Whether a TCP socket was connected to an address that a rule opened, wherever its packets go.
PK_INLINE bool has_granted_peer(struct __sk_buff *buffer, const struct pk_socket *note,
                                const struct packet *packet)
{
    struct bpf_sock *sock = buffer->sk;
    if (!sock || packet->protocol != IPPROTO_TCP)
        return false;
    struct pk_endpoint peer = {{sock->dst_ip6[0], sock->dst_ip6[1], sock->dst_ip6[2], sock->dst_ip6[3]},
                               bpf_ntohs(sock->dst_port)};
    __u32 ipv4 = sock->dst_ip4;
    // Otherwise clang chooses between two fields by their address, and the verifier allows none into a
    // socket.
    PK_OPAQUE(ipv4);
    if (pk_is_ipv4(&packet->destination))
        pk_set_ipv4(&peer, ipv4);
    return !pk_is_loopback(&peer) || pk_same_endpoint(&peer, &note->granted);
}

// A loopback port with no listener is let through as nobody's, but the firewall may forward it, as it does
// a container's published port. By now it has, so the packet is judged by where it really goes.
PK_INLINE int judge_forwarded(const struct pk_socket *note, const struct packet *packet)
{
    struct pk_hook *hook = begin_on_packet(note, PK_OP_SEND, packet);
    if (!hook)
        return REFUSE;
    // It is too late to steer, as with any protocol but TCP and UDP.
    pk_choose_route(hook, IPPROTO_IP);
    return pk_finish(hook) ? REFUSE : PROCEED;
}

// A connection that is made, and stays on the host, has nothing left to judge.
PK_INLINE bool is_settled_on_loopback(struct __sk_buff *buffer)
{
    struct bpf_sock *sock = buffer->sk;
    sock = sock && buffer->ifindex == LOOPBACK_IFINDEX ? bpf_sk_fullsock(sock) : NULL;
    return sock && sock->protocol == IPPROTO_TCP && sock->state != BPF_TCP_SYN_SENT;
}

// The listener that was the sandbox's own at connect may be somebody else's by the time of a packet.
// A socket tied to an interface sends there even what is addressed to loopback.
SEC("cgroup_skb/egress")
int packet_out(struct __sk_buff *buffer)
{
    if (is_settled_on_loopback(buffer))
        return PROCEED;
    struct packet packet = {0};
    const struct pk_socket *note = inspect(buffer, 0, &packet);
    if (!note)
        return PROCEED;
    if (!read_addresses(buffer, &packet) || !read_ports(buffer, &packet))
        return refuse_to_send(note, &packet);
    bool is_to_loopback = pk_is_loopback(&packet.destination);
    if ((note->flags & PK_SOCKET_PROBE) || (is_to_loopback && buffer->ifindex != LOOPBACK_IFINDEX))
        return refuse_to_send(note, &packet);
    if (!(note->flags & PK_SOCKET_OWN_ONLY) || !packet.opens ||
        pk_same_endpoint(&packet.destination, &note->granted))
        return PROCEED;
    if (!is_to_loopback)
        return has_granted_peer(buffer, note, &packet) ? PROCEED : judge_forwarded(note, &packet);
    const struct pk_sandbox *sandbox = pk_sandbox_at(note->slot);
    if (!sandbox || is_foreign(buffer, sandbox, packet.protocol, &packet.source, &packet.destination))
        return refuse_to_send(note, &packet);
    if (note->flags & PK_SOCKET_ASKS_DNS) {
        __u32 client = PK_DNS_CLIENT(note->slot, packet.source.port), pid = note->pid;
        bpf_map_update_elem(&dns_clients, &client, &pid, BPF_ANY);
    }
    return PROCEED;
}

// Judged by the address that was called, under the policy of the moment.
SEC("cgroup_skb/ingress")
int packet_in(struct __sk_buff *buffer)
{
    struct packet packet = {0};
    const struct pk_socket *note = inspect(buffer, PK_SOCKET_LISTENS, &packet);
    if (!note)
        return PROCEED;
    bool is_read = read_addresses(buffer, &packet);
    if (is_read && pk_is_loopback(&packet.destination))
        return PROCEED;
    // Not the packet's own: a sender can put IPv6 extension headers where that would be read.
    packet.destination.port = packet.socket_port;
    struct pk_hook *hook = begin_on_packet(note, PK_OP_ACCEPT, &packet);
    if (!hook)
        return REFUSE;
    hook->request.broken = !is_read;
    pk_judge_listener(hook);
    return pk_finish(hook) ? REFUSE : PROCEED;
}
