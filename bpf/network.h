// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#pragma once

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
    PK_ROUTE_PROBE,
};

int pk_judge_destination(struct pk_hook *hook);
int pk_choose_route(struct pk_hook *hook, __u32 protocol);
int pk_judge_listener(struct pk_hook *hook);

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
PK_INLINE void pk_leave_unlogged(struct pk_hook *hook)
{
    hook->silent = true;
    hook->request.event.class = PK_ALLOWED;
}

PK_INLINE void pk_deny_unjudgeable(struct pk_request *request)
{
    request->broken = true;
    pk_conclude(request, PK_EGRESS_DENIED, PK_RULE_UNJUDGEABLE);
}
