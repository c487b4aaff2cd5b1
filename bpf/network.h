// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#pragma once

#include "cache.h"
#include "faults.h"

#include <bpf/bpf_endian.h>

#include "shared/endpoint.h"

// How a destination may be reached. The LSM hooks settle the first two; only a cgroup program can
// look up a listener or change a destination, so steer.bpf.c finishes the rest.
enum pk_route {
    PK_ROUTE_DENIED,
    PK_ROUTE_DIRECT,
    PK_ROUTE_MOCK,
    PK_ROUTE_RESOLVER,
    PK_ROUTE_OWN_LISTENER,
    PK_ROUTE_OWN_UNDER_CEILING,
    PK_ROUTE_OWN_IF_ENFORCED, // Direct, but the audited ceiling would allow only its own listener.
    PK_ROUTE_LOOKUP,
};

#define PK_LOOPBACK_SLOTS 1024

// Keys of loopback destinations that the rules leave to the sandbox's own listeners.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PK_LOOPBACK_SLOTS);
    __type(key, __u32);
    __type(value, __u64);
} own_loopbacks PK_MAP;

int pk_judge_destination(struct pk_work *work);
int pk_choose_route(struct pk_work *work, __u32 protocol);
int pk_judge_listener(struct pk_work *work);

// Covers all that the verdict on a TCP or UDP destination rests on, and all that tells its event from
// another's. 0 for a destination that is never remembered: not loopback, or a port with a meaning of its own.
PK_INLINE __u64 pk_loopback_key(const volatile struct pk_sandbox *sandbox, __u32 op,
                                const struct pk_endpoint *endpoint)
{
    const struct pk_settings *shared = bpf_map_lookup_elem(&settings, &(__u32){0});
    if (!shared || !pk_is_loopback(endpoint) || !endpoint->port || endpoint->port == PK_DNS_PORT)
        return 0;
    __u64 key = pk_stir(shared->hash_key[0], sandbox->generation);
    key = pk_stir(pk_stir(key, sandbox->fleet_ceiling), sandbox->audited_ceiling);
    key = pk_stir(pk_stir(key, sandbox->serial), sandbox->names_stored << 32 | (__u32)pk_task()->tgid);
    pk_read_barrier();
    // All that the caller chooses is in one word, so no two choices have the same key. No IPv4 loopback
    // address ends as IPv6's does.
    return pk_stir(key, (__u64)op << 48 | (__u64)endpoint->port << 32 | endpoint->address[3]);
}

PK_INLINE __u64 *pk_loopback_slot(__u64 key)
{
    __u32 index = key % PK_LOOPBACK_SLOTS;
    return bpf_map_lookup_elem(&own_loopbacks, &index);
}

PK_INLINE bool pk_is_known_loopback(const struct pk_sandbox *sandbox, __u64 key)
{
    const __u64 *known = pk_loopback_slot(key);
    return key && known && *known == key && !pk_is_closed(sandbox);
}

PK_INLINE bool pk_holds_socket(const struct pk_sandbox *sandbox, struct sock *sock)
{
    return pk_holds_cgroup(sandbox, BPF_CORE_READ(sock, sk_cgrp_data.cgroup));
}

PK_INLINE __u32 pk_resolver_port(const struct pk_sandbox *sandbox, const struct pk_endpoint *server)
{
    return pk_is_ipv4(server) ? sandbox->resolver_port[0] : sandbox->resolver_port[1];
}

PK_INLINE struct pk_socket *pk_note_socket(const struct pk_sandbox *sandbox, void *sock)
{
    struct pk_socket *note = bpf_sk_storage_get(&sockets, sock, NULL, BPF_SK_STORAGE_GET_F_CREATE);
    if (note) {
        note->serial = sandbox->serial;
        note->slot = sandbox->slot;
    }
    return note;
}

// For an action that goes ahead, when the other of the two hooks that see it does the logging.
PK_INLINE void pk_leave_unlogged(struct pk_work *work)
{
    work->silent = true;
    work->request.event.class = PK_ALLOWED;
}

PK_INLINE void pk_deny_unjudgeable(struct pk_request *request)
{
    request->broken = true;
    pk_conclude(request, PK_EGRESS_DENIED, PK_RULE_UNJUDGEABLE);
}
