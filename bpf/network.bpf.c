// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// IP sockets: which may exist, where they may send, and where they may listen.
#include "network.h"

#define MAX_CONTROL_MESSAGES (1 << 16)
#define UNREADABLE (-1)

#define GLIBC_LOOKUP_PORT 0
#define GO_LOOKUP_PORT 9
#define MUSL_LOOKUP_PORT 65535

// Room for a sockaddr_in or a sockaddr_in6.
struct ip_sockaddr {
    __u16 family;
    __be16 port;
    __u32 ipv4;
    __u32 ipv6[4];
};

struct control_message {
    __u64 length;
    int level;
    int type;
};

// Copies the name at `index` of the event's address into the "other" text. NULL if there are no more.
PK_INLINE const struct pk_name *load_name(struct pk_request *request, __u64 index)
{
    struct pk_name_key key = {.serial = request->event.sandbox_serial, .index = index};
    __builtin_memcpy(key.address, request->event.endpoint.address, sizeof key.address);
    void *names = bpf_map_lookup_elem(&current_names, &(__u32){0});
    if (!names)
        request->broken = true;
    const struct pk_name *name = names ? bpf_map_lookup_elem(names, &key) : NULL;
    request->span[PK_TEXT_OTHER] = (struct pk_span){0, name ? name->length : 0};
    if (name && bpf_probe_read_kernel(PK_TEXT_AT(request, PK_TEXT_OTHER), sizeof name->text, name->text))
        request->broken = true;
    return name;
}

// A function of its own keeps the key off its callers' stacks, which share 512 bytes with the matcher's.
PK_GLOBAL int pk_name_event(struct pk_work *work, __u32 index)
{
    return work && load_name(&work->request, index);
}

// An expired name allows nothing. It still denies and mocks, or a client could outwait those rules.
static long match_name(__u32 index, void *context)
{
    struct pk_work *work = *(struct pk_work **)context;
    struct pk_request *request = &work->request;
    const struct pk_name *name = load_name(request, index);
    if (!name)
        return 1;
    request->is_placeholder |= name->is_placeholder;
    __u16 *slot = request->cursor.marks.slot;
    __u16 allowed = slot[PK_NETWORK_ALLOW], withheld = slot[PK_NETWORK_WITHHELD];
    bool decides = pk_match_host(request);
    if (name->expires_ns < bpf_ktime_get_boot_ns()) {
        slot[PK_NETWORK_ALLOW] = allowed;
        slot[PK_NETWORK_WITHHELD] = withheld;
        if (decides && (slot[PK_NETWORK_DENY] | slot[PK_NETWORK_MOCK] | slot[PK_NETWORK_TRIPWIRE]))
            work->scratch_number = index;
    } else if (decides || work->scratch_number == PK_NAMES_PER_ADDRESS) {
        work->scratch_number = index;
    }
    return 0;
}

// Judges the event's endpoint, and the names that led to it, under the request's current tables.
PK_GLOBAL int pk_judge_destination(struct pk_work *work)
{
    if (!work)
        return EPERM;
    pk_match_address(&work->request, PK_ROOT_ADDRESS);
    work->scratch_number = PK_NAMES_PER_ADDRESS;
    struct pk_work *context = work;
    bpf_loop(PK_NAMES_PER_ADDRESS, match_name, &context, 0);
    // The event carries the name that decided, or else the first.
    if (work->scratch_number < PK_NAMES_PER_ADDRESS)
        pk_name_event(work, work->scratch_number);
    else
        work->request.span[PK_TEXT_OTHER].length = 0;
    return pk_judge_endpoint(&work->request);
}

// Loopback that no rule speaks of is open to the sandbox's own listeners.
PK_INLINE bool needs_own_listener(struct pk_request *request, bool can_steer)
{
    if (!request->error || request->event.rule != PK_RULE_EGRESS || !can_steer ||
        !pk_is_loopback(&request->event.endpoint))
        return false;
    return !pk_conclude(request, PK_ALLOWED, PK_RULE_OWN_LISTENER);
}

// The ceiling judges where the socket really goes, which for a mock is its stand-in.
PK_INLINE int consult_ceiling(struct pk_work *work, int route, bool can_steer)
{
    struct pk_request *request = &work->request;
    struct pk_endpoint asked = request->event.endpoint;
    __u32 name_index = work->scratch_number;
    if (route == PK_ROUTE_MOCK)
        request->event.endpoint = request->event.mock;
    pk_judge_destination(work);
    if (route != PK_ROUTE_MOCK && needs_own_listener(request, can_steer)) {
        if (!pk_is_only_audited(request))
            route = PK_ROUTE_OWN_UNDER_CEILING;
        else if (route == PK_ROUTE_DIRECT)
            route = PK_ROUTE_OWN_IF_ENFORCED;
    }
    // The event tells what the deciding tables were asked, unless a mock is still to be steered to.
    if (!pk_is_stricter(request) || (route == PK_ROUTE_MOCK && pk_is_only_audited(request))) {
        request->event.endpoint = asked;
        work->scratch_number = name_index;
        pk_name_event(work, name_index);
    }
    return pk_take_stricter(request) ? PK_ROUTE_DENIED : route;
}

PK_INLINE int route_by_rules(struct pk_work *work, bool can_steer)
{
    struct pk_request *request = &work->request;
    struct pk_endpoint *endpoint = &request->event.endpoint;
    const struct pk_sandbox *sandbox = pk_sandbox_at(request->event.sandbox_slot);
    if (pk_is_wildcard(endpoint))
        pk_set_loopback(endpoint);
    if (can_steer && sandbox && endpoint->port == PK_DNS_PORT && pk_resolver_port(sandbox, endpoint)) {
        request->event.flags |= PK_EVENT_ENDPOINT;
        return pk_conclude(request, PK_ALLOWED, PK_RULE_NONE) ? PK_ROUTE_DENIED : PK_ROUTE_RESOLVER;
    }

    pk_judge_destination(work);
    int route = request->event.flags & PK_EVENT_MOCKED ? PK_ROUTE_MOCK : PK_ROUTE_DIRECT;
    if (route == PK_ROUTE_MOCK && !can_steer) {
        pk_conclude(request, PK_EGRESS_DENIED, request->event.rule);
        return PK_ROUTE_DENIED;
    }
    if (needs_own_listener(request, can_steer))
        route = PK_ROUTE_OWN_LISTENER;
    if (pk_apply_audit_mode(request))
        route = PK_ROUTE_DENIED;
    pk_each_ceiling(request, layer)
        route = consult_ceiling(work, route, can_steer);
    return route;
}

PK_INLINE int allow_route_lookup(struct pk_request *request)
{
    request->event.flags = PK_EVENT_ENDPOINT;
    return pk_conclude(request, PK_ALLOWED, PK_RULE_NONE) ? PK_ROUTE_DENIED : PK_ROUTE_LOOKUP;
}

// Judges the event's endpoint, and returns a pk_route.
// To put a name's reachable addresses first, getaddrinfo connects a UDP socket to each and sends nothing.
// Refusing that would log a denial for honest work, and put IPv6 first on a host with no route for it.
PK_GLOBAL int pk_choose_route(struct pk_work *work, __u32 protocol)
{
    if (!work)
        return PK_ROUTE_DENIED;
    struct pk_request *request = &work->request;
    bool may_be_lookup = protocol == IPPROTO_UDP && request->event.op == PK_OP_CONNECT;
    __u32 port = request->event.endpoint.port;
    if (may_be_lookup && port == GLIBC_LOOKUP_PORT)
        return allow_route_lookup(request);
    int route = route_by_rules(work, protocol == IPPROTO_TCP || protocol == IPPROTO_UDP);
    if (route == PK_ROUTE_DENIED && request->event.class == PK_EGRESS_DENIED && may_be_lookup &&
        request->span[PK_TEXT_OTHER].length && (port == GO_LOOKUP_PORT || port == MUSL_LOOKUP_PORT))
        return allow_route_lookup(request);
    return route;
}

// Reads the kernel's copy of an address, and returns its family, or UNREADABLE. An IPv4 socket takes
// AF_UNSPEC for AF_INET.
PK_INLINE int read_endpoint(const void *address, struct pk_endpoint *endpoint)
{
    struct ip_sockaddr copy = {0};
    long failed = bpf_probe_read_kernel(&copy, sizeof copy, address);
    endpoint->port = bpf_ntohs(copy.port);
    if (copy.family == AF_INET6)
        __builtin_memcpy(endpoint->address, copy.ipv6, sizeof copy.ipv6);
    else
        pk_set_ipv4(endpoint, copy.ipv4);
    return failed ? UNREADABLE : copy.family;
}

PK_INLINE bool is_ip(__u32 family)
{
    return family == AF_INET || family == AF_INET6;
}

PK_INLINE bool is_tcp_or_udp(__u32 type, __u32 protocol)
{
    return (type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP)) ||
           (type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP));
}

PK_INLINE bool is_permitted_kind(__u32 family, __u32 type, __u32 protocol)
{
    if (family == AF_NETLINK)
        return protocol == NETLINK_ROUTE || protocol == NETLINK_SOCK_DIAG;
    bool is_ping = type == SOCK_DGRAM && (protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6);
    return family == AF_UNIX || (is_ip(family) && (is_tcp_or_udp(type, protocol) || is_ping));
}

// Other kinds reach places that no address rule describes: raw, packet, SCTP, vsock and so on.
SEC("lsm/socket_create")
int BPF_PROG(socket_create, int family, int type, int protocol, int by_kernel)
{
    if (by_kernel || is_permitted_kind(family, type, protocol))
        return 0;
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    // Go tries Multipath TCP first, and login tools the audit socket. Both carry on without.
    bool expected = family == AF_NETLINK || protocol == IPPROTO_MPTCP;
    return sandbox ? pk_protect(sandbox, PK_OP_SOCKET, family, protocol, expected) : 0;
}

// A Unix socket, which unix.bpf.c judges, or a netlink socket that any sandbox may have.
PK_INLINE bool is_local_kind(const struct sock *sock)
{
    __u32 family = sock->__sk_common.skc_family;
    return !is_ip(family) && is_permitted_kind(family, 0, sock->sk_protocol);
}

// For a socket of no local kind. Judged by who uses it, not by who made it.
PK_INLINE int check_destination(const struct pk_sandbox *sandbox, __u32 op, struct sock *sock,
                                const void *address)
{
    __u32 family = sock->__sk_common.skc_family, type = sock->sk_type, protocol = sock->sk_protocol;
    if (!is_permitted_kind(family, type, protocol))
        return pk_protect(sandbox, PK_OP_SOCKET, family, protocol, false);
    struct pk_endpoint endpoint;
    int named_family = read_endpoint(address, &endpoint);
    // AF_UNSPEC disconnects, or on an IPv6 socket sends to the peer. IPv4 sends to the address.
    if (named_family == AF_UNSPEC && (op == PK_OP_CONNECT || family == AF_INET6))
        return 0;
    if (is_tcp_or_udp(type, protocol) &&
        pk_is_known_loopback(sandbox, pk_loopback_key(sandbox, op, &endpoint)))
        return 0;

    struct pk_work *work = pk_begin(sandbox, op);
    if (!work)
        return -EPERM;
    work->request.event.endpoint = endpoint;
    work->request.broken = named_family == UNREADABLE;
    int route = pk_choose_route(work, protocol);
    if (route == PK_ROUTE_DIRECT)
        pk_inject_on_destination(work);
    else if (route != PK_ROUTE_DENIED)
        pk_leave_unlogged(work);
    return pk_end(work);
}

SEC("lsm/socket_connect")
int BPF_PROG(socket_connect, struct socket *socket, void *address)
{
    struct sock *sock = socket->sk;
    const struct pk_sandbox *sandbox = sock && !is_local_kind(sock) ? pk_confining_sandbox() : NULL;
    if (!sandbox || pk_creds_overridden())
        return 0;
    return pk_result(check_destination(sandbox, PK_OP_CONNECT, sock, address));
}

// A source route or routing header sends a packet to its own first address instead of the one judged.
// A flow label can carry one too. As a socket option, IP_RETOPTS is only about receiving.
PK_INLINE bool is_routing_option(int level, int name, bool is_message)
{
    if (level == IPPROTO_IP)
        return name == (is_message ? IP_RETOPTS : IP_OPTIONS);
    return level == IPPROTO_IPV6 && (name == IPV6_RTHDR || name == IPV6_2292RTHDR ||
                                     name == IPV6_2292PKTOPTIONS || name == IPV6_FLOWLABEL_MGR);
}

static long find_routing_header(__u32 index, void *context)
{
    struct pk_work *work = *(struct pk_work **)context;
    struct control_message header = {0};
    if ((__u64)work->scratch_pointer + sizeof header > work->scratch_number)
        return 1;
    if (bpf_probe_read_kernel(&header, sizeof header, work->scratch_pointer) ||
        is_routing_option(header.level, header.type, true)) {
        pk_conclude(&work->request, PK_PRIVILEGE_DENIED, PK_RULE_SELF_PROTECTION);
        return 1;
    }
    work->scratch_pointer = (char *)work->scratch_pointer + ((header.length + 7) & ~7ULL);
    return header.length < sizeof header;
}

PK_INLINE int check_control_messages(const struct pk_sandbox *sandbox, const struct msghdr *message)
{
    struct pk_work *work = pk_begin(sandbox, PK_OP_ROUTE);
    if (!work)
        return -EPERM;
    work->silent = true;
    work->scratch_pointer = BPF_CORE_READ(message, msg_control);
    work->scratch_number = (__u64)work->scratch_pointer + BPF_CORE_READ(message, msg_controllen);
    struct pk_work *context = work;
    bpf_loop(MAX_CONTROL_MESSAGES, find_routing_header, &context, 0);
    return pk_end(work);
}

// Datagrams and TCP Fast Open name a destination without connecting.
SEC("lsm/socket_sendmsg")
int BPF_PROG(socket_sendmsg, struct socket *socket, struct msghdr *message)
{
    struct sock *sock = socket->sk;
    const struct pk_sandbox *sandbox = sock && !is_local_kind(sock) ? pk_confining_sandbox() : NULL;
    if (!sandbox)
        return 0;
    __u32 family = sock->__sk_common.skc_family;
    if (is_ip(family) && message->msg_controllen) {
        int result = check_control_messages(sandbox, message);
        if (result)
            return pk_result(result);
    }
    const void *address = message->msg_namelen ? BPF_CORE_READ(message, msg_name) : NULL;
    if (address)
        return pk_result(check_destination(sandbox, PK_OP_SEND, sock, address));
    // pk_finish gives this its class.
    if (is_ip(family) && pk_is_closed(sandbox))
        return pk_protect(sandbox, PK_OP_SEND, 0, 0, false);
    return 0;
}

SEC("lsm/socket_setsockopt")
int BPF_PROG(socket_setsockopt, struct socket *socket, int level, int name)
{
    const struct pk_sandbox *sandbox = is_routing_option(level, name, false) ? pk_confining_sandbox() : NULL;
    return sandbox ? pk_protect(sandbox, PK_OP_ROUTE, 0, 0, false) : 0;
}

// Judges listening at the event's endpoint.
PK_GLOBAL int pk_judge_listener(struct pk_work *work)
{
    if (!work)
        return EPERM;
    struct pk_request *request = &work->request;
    pk_judge_local_address(request);
    pk_apply_audit_mode(request);
    pk_each_ceiling(request, layer) {
        pk_judge_local_address(request);
        pk_take_stricter(request);
    }
    return (int)request->error;
}

PK_INLINE int check_listener(struct pk_work *work, const struct pk_sandbox *sandbox, struct sock *sock)
{
    if (!pk_judge_listener(work)) {
        struct pk_socket *note = pk_note_socket(sandbox, sock);
        if (note)
            __sync_fetch_and_or(&note->flags, PK_SOCKET_LISTENS);
        else
            pk_deny_unjudgeable(&work->request);
    }
    return pk_end(work);
}

SEC("lsm/socket_listen")
int BPF_PROG(socket_listen, struct socket *socket)
{
    struct sock *sock = socket->sk;
    if (!sock || !is_ip(sock->__sk_common.skc_family))
        return 0;
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (!sandbox)
        return 0;
    struct pk_work *work = pk_begin(sandbox, PK_OP_LISTEN);
    if (!work)
        return -EPERM;
    struct pk_endpoint *endpoint = &work->request.event.endpoint;
    endpoint->port = sock->__sk_common.skc_num;
    if (sock->__sk_common.skc_family == AF_INET6)
        bpf_core_read(endpoint->address, sizeof endpoint->address, &sock->__sk_common.skc_v6_rcv_saddr);
    else
        pk_set_ipv4(endpoint, sock->__sk_common.skc_rcv_saddr);
    return check_listener(work, sandbox, sock);
}

// A UDP socket listens by binding a port of its choice.
SEC("lsm/socket_bind")
int BPF_PROG(socket_bind, struct socket *socket, void *address)
{
    struct sock *sock = socket->sk;
    if (!sock || !is_ip(sock->__sk_common.skc_family) || sock->sk_protocol != IPPROTO_UDP)
        return 0;
    struct pk_endpoint endpoint;
    bool is_unreadable = read_endpoint(address, &endpoint) == UNREADABLE;
    const struct pk_sandbox *sandbox = is_unreadable || endpoint.port ? pk_confining_sandbox() : NULL;
    if (!sandbox)
        return 0;
    struct pk_work *work = pk_begin(sandbox, PK_OP_LISTEN);
    if (!work)
        return -EPERM;
    work->request.event.endpoint = endpoint;
    work->request.broken = is_unreadable;
    return check_listener(work, sandbox, sock);
}
