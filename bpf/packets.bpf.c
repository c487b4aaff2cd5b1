// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What can change after a connect or a listen, and so is judged on packets. Every packet of the host's own
// sockets passes one of these two programs, so each first lets go of those that cannot matter.
#include "listeners.h"

#define TCP_FLAGS_OFFSET 13
#define TCP_SYN 0x02
#define TCP_ACK 0x10

#define IPV4_HEADER_BYTES 20
#define IPV6_HEADER_BYTES 40

struct packet {
    struct pk_endpoint source;
    struct pk_endpoint destination;
    __u32 protocol;
    __u32 opens; // A datagram, or a connection's first segment.
};

// Returns the IP header's length, or 0. By now the kernel has a packet's headers in one piece, so they
// can be read in place.
PK_INLINE unsigned long read_addresses(const struct __sk_buff *buffer, struct packet *packet)
{
    const __u8 *start = (const __u8 *)(long)buffer->data, *end = (const __u8 *)(long)buffer->data_end;
    const __u32 *words = (const void *)start;
    if (start + IPV4_HEADER_BYTES > end)
        return 0;
    if (*start >> 4 == 4) {
        pk_set_ipv4(&packet->source, words[3]);
        pk_set_ipv4(&packet->destination, words[4]);
        return (*start & 0xfUL) * sizeof *words;
    }
    if (start + IPV6_HEADER_BYTES > end)
        return 0;
    __builtin_memcpy(packet->source.address, words + 2, sizeof packet->source.address);
    __builtin_memcpy(packet->destination.address, words + 6, sizeof packet->destination.address);
    return IPV6_HEADER_BYTES;
}

PK_INLINE bool read_headers(const struct __sk_buff *buffer, struct packet *packet)
{
    unsigned long offset = read_addresses(buffer, packet);
    if (!offset)
        return false;
    PK_OPAQUE(offset);
    const __u8 *transport = (const __u8 *)(long)buffer->data + offset,
               *end = (const __u8 *)(long)buffer->data_end;
    const __be16 *ports = (const void *)transport;
    if (transport + 2 * sizeof *ports > end)
        return false;
    packet->source.port = bpf_ntohs(ports[0]);
    packet->destination.port = bpf_ntohs(ports[1]);
    packet->opens = true;
    if (packet->protocol != IPPROTO_TCP)
        return true;
    if (transport + TCP_FLAGS_OFFSET + 1 > end)
        return false;
    packet->opens = (transport[TCP_FLAGS_OFFSET] & (TCP_SYN | TCP_ACK)) == TCP_SYN;
    return true;
}

// NULL for a connection that is half open or has ended.
PK_INLINE struct bpf_sock *socket_of(const struct __sk_buff *buffer)
{
    struct bpf_sock *sock = buffer->sk;
    return sock ? bpf_sk_fullsock(sock) : NULL;
}

// The sandbox that wrote a note, unless it has ended.
PK_INLINE const struct pk_sandbox *author_of(const struct pk_socket *note)
{
    const struct pk_sandbox *sandbox = note && note->serial ? pk_sandbox_at(note->slot) : NULL;
    return sandbox && sandbox->serial == note->serial ? sandbox : NULL;
}

// Where a socket was connected to, wherever the firewall has sent its packets since.
PK_INLINE void read_peer(const struct bpf_sock *sock, struct pk_endpoint *peer)
{
    __u32 ipv4 = sock->dst_ip4;
    // Otherwise clang chooses between two fields by their address, and the verifier allows none into a
    // socket.
    PK_OPAQUE(ipv4);
    *peer = (struct pk_endpoint){{sock->dst_ip6[0], sock->dst_ip6[1], sock->dst_ip6[2], sock->dst_ip6[3]},
                                 bpf_ntohs(sock->dst_port)};
    if (sock->family == AF_INET)
        pk_set_ipv4(peer, ipv4);
}

// A TCP socket that was made in a sandbox's cgroup and has a loopback peer may reach only that sandbox's own
// listeners, unless its connect left a note. Returns the sandbox, or NULL if this is no such socket.
PK_INLINE const struct pk_sandbox *keeper_of(struct bpf_sock *sock, const struct pk_socket *note)
{
    if (sock->protocol != IPPROTO_TCP ||
        (note && ((note->flags & (PK_SOCKET_OWN_ONLY | PK_SOCKET_UNCONFINED)) || note->granted.port)))
        return NULL;
    struct pk_endpoint peer;
    read_peer(sock, &peer);
    if (!pk_is_loopback(&peer))
        return NULL;
    int slot = pk_slot_of_cgroup(pk_cgroup_of_tcp(sock));
    return slot < 0 ? NULL : pk_sandbox_at(slot);
}

// NULL if that cannot be done, and then the packet must be dropped.
PK_INLINE struct pk_work *begin_on_packet(const struct pk_sandbox *sandbox, __u32 op,
                                          const struct packet *packet)
{
    struct pk_work *work = pk_begin(sandbox, op);
    if (work) {
        work->silent = true;
        work->request.event.endpoint = packet->destination;
        work->request.event.flags = PK_EVENT_ENDPOINT | PK_EVENT_NO_PROCESS;
    }
    return work;
}

PK_INLINE int refuse_to_send(const struct pk_sandbox *sandbox, const struct packet *packet)
{
    struct pk_work *work = begin_on_packet(sandbox, PK_OP_SEND, packet);
    if (work) {
        pk_conclude(&work->request, PK_EGRESS_DENIED, PK_RULE_EGRESS);
        pk_finish(work);
    }
    return PK_REFUSE;
}

// Whether a TCP socket was connected to an address that a rule opened.
PK_INLINE bool has_granted_peer(const struct bpf_sock *sock, const struct pk_socket *note)
{
    if (sock->protocol != IPPROTO_TCP)
        return false;
    struct pk_endpoint peer;
    read_peer(sock, &peer);
    return !pk_is_loopback(&peer) || (note && pk_same_endpoint(&peer, &note->granted));
}

// A loopback port with no listener is let through as nobody's, but the firewall may forward it, as it does
// a container's published port. By now it has, so the packet is judged by where it really goes.
PK_INLINE int judge_forwarded(const struct pk_sandbox *sandbox, const struct packet *packet)
{
    struct pk_work *work = begin_on_packet(sandbox, PK_OP_SEND, packet);
    if (!work)
        return PK_REFUSE;
    // It is too late to steer, as with any protocol but TCP and UDP.
    pk_choose_route(work, IPPROTO_IP);
    return pk_finish(work) ? PK_REFUSE : PK_PROCEED;
}

// The listener that was the sandbox's own at connect may be somebody else's by the time of a packet.
// A socket tied to an interface sends there even what is addressed to loopback.
SEC("cgroup_skb/egress")
int packet_out(struct __sk_buff *buffer)
{
    struct bpf_sock *sock = socket_of(buffer);
    // A connection that is made, and stays on the host, has nothing left to judge.
    if (!sock || (sock->protocol == IPPROTO_TCP && sock->state != BPF_TCP_SYN_SENT &&
                  buffer->ifindex == LOOPBACK_IFINDEX))
        return PK_PROCEED;
    const struct pk_socket *note = bpf_sk_storage_get(&sockets, sock, NULL, 0);
    const struct pk_sandbox *sandbox = keeper_of(sock, note);
    __u32 flags = PK_SOCKET_OWN_ONLY;
    if (!sandbox) {
        sandbox = author_of(note);
        if (!sandbox)
            return PK_PROCEED;
        flags = note->flags;
    }

    struct packet packet = {.protocol = sock->protocol};
    if (!read_headers(buffer, &packet))
        return refuse_to_send(sandbox, &packet);
    bool is_to_loopback = pk_is_loopback(&packet.destination);
    if ((flags & PK_SOCKET_ROUTE_LOOKUP) || (is_to_loopback && buffer->ifindex != LOOPBACK_IFINDEX))
        return refuse_to_send(sandbox, &packet);
    if (!(flags & PK_SOCKET_OWN_ONLY) || !packet.opens ||
        (note && pk_same_endpoint(&packet.destination, &note->granted)))
        return PK_PROCEED;
    if (!is_to_loopback)
        return has_granted_peer(sock, note) ? PK_PROCEED : judge_forwarded(sandbox, &packet);
    if (pk_is_foreign(buffer, sandbox, packet.protocol, packet.source.address, packet.source.port,
                      &packet.destination))
        return refuse_to_send(sandbox, &packet);
    if (note && (flags & PK_SOCKET_ASKS_DNS)) {
        __u32 client = PK_DNS_CLIENT(note->slot, packet.source.port), pid = note->pid;
        bpf_map_update_elem(&dns_clients, &client, &pid, BPF_ANY);
    }
    return PK_PROCEED;
}

// A TCP socket in any other state has its peer, and takes no new caller.
PK_INLINE bool may_take_callers(const struct bpf_sock *sock)
{
    return sock->protocol != IPPROTO_TCP || sock->state == BPF_TCP_LISTEN || sock->state == BPF_TCP_CLOSE;
}

// Judged by the address that was called, under the policy of the moment.
SEC("cgroup_skb/ingress")
int packet_in(struct __sk_buff *buffer)
{
    struct packet packet = {0};
    bool is_read = read_addresses(buffer, &packet);
    if (is_read && pk_is_loopback(&packet.destination))
        return PK_PROCEED;
    struct bpf_sock *sock = socket_of(buffer);
    if (!sock || !may_take_callers(sock))
        return PK_PROCEED;
    const struct pk_socket *note = bpf_sk_storage_get(&sockets, sock, NULL, 0);
    const struct pk_sandbox *sandbox = author_of(note);
    if (!sandbox || !(note->flags & PK_SOCKET_LISTENS))
        return PK_PROCEED;
    // Not the packet's own: a sender can put IPv6 extension headers where that would be read.
    packet.destination.port = sock->src_port;
    struct pk_work *work = begin_on_packet(sandbox, PK_OP_ACCEPT, &packet);
    if (!work)
        return PK_REFUSE;
    work->request.broken = !is_read;
    pk_judge_listener(work);
    return pk_finish(work) ? PK_REFUSE : PK_PROCEED;
}
