// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The cgroup programs that run after the LSM hooks have let a destination through: they send DNS
// to picket's resolver and mocked destinations to their stand-ins, and tell a sandbox's own
// loopback listeners from everybody else's. They sit on the root cgroup, because such programs
// follow the socket's cgroup and a sandbox can be handed a socket made outside it.
#include "listeners.h"
#include "repeats.h"

// Has packets.bpf.c keep the socket to the sandbox's own listeners. Returns false if that cannot be done.
// It does so unasked for a TCP socket of the sandbox's cgroup that has no note, which spares allocating one.
PK_INLINE bool keep_to_own_listeners(struct bpf_sock_addr *context, const struct pk_sandbox *sandbox)
{
    if (pk_cgroup_of_tcp(context->sk) == sandbox->cgroup_id &&
        !bpf_sk_storage_get(&sockets, context->sk, NULL, 0))
        return true;
    struct pk_socket *note = pk_note_socket(sandbox, context->sk);
    if (note)
        __sync_fetch_and_or(&note->flags, PK_SOCKET_OWN_ONLY);
    return note;
}

// So a socket that was made in a sandbox needs a note when a task that is not confined connects it.
PK_INLINE void exempt_socket(struct bpf_sock_addr *context, const struct pk_endpoint *endpoint,
                             bool is_enclosed)
{
    if (context->protocol != IPPROTO_TCP || !(pk_is_loopback(endpoint) || pk_is_wildcard(endpoint)))
        return;
    __u64 cgroup = pk_cgroup_of_tcp(context->sk);
    if ((!is_enclosed && cgroup == bpf_get_current_cgroup_id()) || pk_slot_of_cgroup(cgroup) < 0)
        return;
    struct pk_socket *note = bpf_sk_storage_get(&sockets, context->sk, NULL, BPF_SK_STORAGE_GET_F_CREATE);
    if (note)
        __sync_fetch_and_or(&note->flags, PK_SOCKET_UNCONFINED);
}

// Works out where the event's endpoint really leads, into event.mock.
PK_INLINE void follow_route(struct bpf_sock_addr *context, struct pk_work *work,
                            const struct pk_sandbox *sandbox, int route)
{
    struct pk_request *request = &work->request;
    struct pk_endpoint *asked = &request->event.endpoint, *actual = &request->event.mock;
    if (route != PK_ROUTE_MOCK)
        *actual = *asked;
    if (route == PK_ROUTE_RESOLVER) {
        pk_set_loopback(actual);
        actual->port = pk_resolver_port(sandbox, asked);
    }
    if (!pk_is_loopback(actual) && route == PK_ROUTE_DIRECT)
        return;

    bool own_only = route != PK_ROUTE_DIRECT && route != PK_ROUTE_MOCK && route != PK_ROUTE_LOOKUP;
    if (own_only && pk_is_foreign(context, sandbox, context->protocol, actual->address, 0, actual)) {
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
    if (own_only && (route == PK_ROUTE_OWN_LISTENER || route == PK_ROUTE_OWN_UNDER_CEILING)) {
        if (!keep_to_own_listeners(context, sandbox))
            pk_deny_unjudgeable(request);
        return;
    }
    struct pk_socket *note = pk_note_socket(sandbox, context->sk);
    if (!note) {
        pk_deny_unjudgeable(request);
        return;
    }
    if (route == PK_ROUTE_LOOKUP)
        __sync_fetch_and_or(&note->flags, PK_SOCKET_ROUTE_LOOKUP);
    else if (route == PK_ROUTE_RESOLVER)
        __sync_fetch_and_or(&note->flags, PK_SOCKET_OWN_ONLY | PK_SOCKET_ASKS_DNS);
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

PK_INLINE bool has_family(const struct pk_endpoint *endpoint, enum family_need need)
{
    return need == TAKES_EITHER || pk_is_ipv4(endpoint) == (need == NEEDS_IPV4);
}

// Keeps the verdict just reached, unless a grant's end or a fault could change it, or its key has changed.
PK_INLINE void remember_loopback(struct pk_work *work, const struct pk_sandbox *sandbox, __u64 key)
{
    const struct pk_event *event = &work->request.event;
    __u64 *known = pk_loopback_slot(key);
    if (!key || !known || event->class != PK_ALLOWED || work->has_faults ||
        work->lasting.generation != sandbox->generation ||
        key != pk_loopback_key(sandbox, event->op, &event->endpoint))
        return;
    *known = key;
    work->merge_key = key;
}

// Returns PK_PROCEED with `endpoint` changed to where the socket is to go, or PK_REFUSE.
PK_INLINE int steer(struct bpf_sock_addr *context, __u32 op, struct pk_endpoint *endpoint,
                    enum family_need need)
{
    if (context->protocol != IPPROTO_TCP && context->protocol != IPPROTO_UDP)
        return PK_PROCEED;
    struct pk_sandbox *sandbox = pk_enclosing_sandbox();
    if (!sandbox || pk_is_setting_up(sandbox, pk_current()) || pk_creds_overridden()) {
        exempt_socket(context, endpoint, sandbox);
        return PK_PROCEED;
    }
    // Only the rules' verdict is remembered. Who listens is asked every time.
    __u64 key = pk_loopback_key(sandbox, op, endpoint);
    if (pk_is_known_loopback(sandbox, key) && has_family(endpoint, need) &&
        !pk_is_foreign(context, sandbox, context->protocol, endpoint->address, 0, endpoint) &&
        keep_to_own_listeners(context, sandbox) && pk_count_repeat(sandbox, key))
        return PK_PROCEED;

    struct pk_work *work = pk_begin(sandbox, op);
    if (!work)
        return PK_REFUSE;
    struct pk_request *request = &work->request;
    request->event.endpoint = *endpoint;
    int route = pk_choose_route(work, context->protocol);
    if (route == PK_ROUTE_DIRECT || route == PK_ROUTE_RESOLVER || route == PK_ROUTE_LOOKUP)
        pk_leave_unlogged(work);
    if (route != PK_ROUTE_DENIED)
        follow_route(context, work, sandbox, route);
    if (!request->error && !has_family(&request->event.mock, need))
        pk_conclude(request, PK_EGRESS_DENIED, request->event.rule);
    *endpoint = request->event.mock;
    // The LSM hook has counted a direct attempt. Only here are the others known to be allowed.
    if (route == PK_ROUTE_MOCK || route == PK_ROUTE_OWN_LISTENER || route == PK_ROUTE_OWN_UNDER_CEILING ||
        route == PK_ROUTE_OWN_IF_ENFORCED)
        pk_inject_on_destination(work);
    if (route == PK_ROUTE_OWN_LISTENER || route == PK_ROUTE_OWN_UNDER_CEILING)
        remember_loopback(work, sandbox, key);
    int result = pk_end(work);
    if (result)
        bpf_set_retval(result);
    return result ? PK_REFUSE : PK_PROCEED;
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
        if (steer(context, op, &endpoint, need) == PK_REFUSE)                                                \
            return PK_REFUSE;                                                                                \
        write_##family(context, &endpoint);                                                                  \
        return PK_PROCEED;                                                                                   \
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
        return PK_PROCEED;                                                                                   \
    }

RESTORING_PROGRAM(recvmsg4, ipv4)
RESTORING_PROGRAM(recvmsg6, ipv6)
RESTORING_PROGRAM(getpeername4, ipv4)
RESTORING_PROGRAM(getpeername6, ipv6)
