// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Whose socket listens at a loopback destination. Only cgroup programs can ask.
#pragma once

#include "network.h"

#define PK_PROCEED 1
#define PK_REFUSE 0

// The id of the cgroup in which a TCP socket was made, or 0 for any other socket.
PK_INLINE __u64 pk_cgroup_of_tcp(void *socket)
{
    const struct sock *sock = (const void *)bpf_skc_to_tcp_sock(socket);
    return sock ? sock->sk_cgrp_data.cgroup->kn->id : 0;
}

PK_INLINE bool pk_is_own_socket(const struct pk_sandbox *sandbox, struct bpf_sock *socket)
{
    if (pk_cgroup_of_tcp(socket) == sandbox->cgroup_id)
        return true;
    const struct pk_socket *note = bpf_sk_storage_get(&sockets, socket, NULL, 0);
    if (note && (note->flags & PK_SOCKET_RESOLVER) && note->serial == sandbox->serial)
        return true;
    // The verifier lets this kind of pointer reach only a few fields; a copy of it is just an address.
    struct bpf_sock *spilled = socket;
    struct sock *sock = NULL;
    bpf_probe_read_kernel(&sock, sizeof(void *), &spilled);
    return pk_holds_socket(sandbox, sock);
}

// Whether `destination` is a socket of somebody else's. With no socket there, the kernel refuses by itself.
PK_INLINE bool pk_is_foreign(void *context, const struct pk_sandbox *sandbox, __u32 protocol,
                             const __u32 *source_address, __u32 source_port,
                             const struct pk_endpoint *destination)
{
    struct bpf_sock_tuple tuple = {0};
    __u32 size = sizeof tuple.ipv6;
    if (pk_is_ipv4(destination)) {
        tuple.ipv4.saddr = source_address[3];
        tuple.ipv4.daddr = destination->address[3];
        tuple.ipv4.sport = bpf_htons(source_port);
        tuple.ipv4.dport = bpf_htons(destination->port);
        size = sizeof tuple.ipv4;
    } else {
        __builtin_memcpy(tuple.ipv6.saddr, source_address, sizeof tuple.ipv6.saddr);
        __builtin_memcpy(tuple.ipv6.daddr, destination->address, sizeof tuple.ipv6.daddr);
        tuple.ipv6.sport = bpf_htons(source_port);
        tuple.ipv6.dport = bpf_htons(destination->port);
    }
    struct bpf_sock *found = protocol == IPPROTO_TCP
                                 ? bpf_sk_lookup_tcp(context, &tuple, size, BPF_F_CURRENT_NETNS, 0)
                                 : bpf_sk_lookup_udp(context, &tuple, size, BPF_F_CURRENT_NETNS, 0);
    // A connection in TIME_WAIT on the same ports hides the listener from the lookup, but not from a SYN.
    if (!found && protocol == IPPROTO_TCP && source_port) {
        if (size == sizeof tuple.ipv4)
            tuple.ipv4.sport = 0;
        else
            tuple.ipv6.sport = 0;
        found = bpf_sk_lookup_tcp(context, &tuple, size, BPF_F_CURRENT_NETNS, 0);
    }
    if (!found)
        return false;
    bool is_own = pk_is_own_socket(sandbox, found);
    bpf_sk_release(found);
    return !is_own;
}
