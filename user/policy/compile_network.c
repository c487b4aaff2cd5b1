
#include "automaton/glob.h"
#include "base/locations.h"
#include "policy/compiler.h"
#include "policy/destination.h"
#include "policy/discovered.h"
#include "policy/pattern.h"
#include "shared/endpoint.h"

static nfa_node add_prefix(struct nfa *nfa, enum pk_root root, const struct pk_endpoint *endpoint,
                           unsigned bits)
{
    const unsigned char *bytes = (const unsigned char *)endpoint->address;
    nfa_node node = nfa_hex(nfa, nfa->roots[root], endpoint->port, PK_PORT_DIGITS);
    node = nfa_hex(nfa, node, pk_is_ipv4(endpoint), 1);
    for (unsigned done = 0; done < bits; done += 4) {
        unsigned nibble = done % 8 ? bytes[done / 8] & 0xf : bytes[done / 8] >> 4;
        if (bits - done >= 4) {
            node = nfa_hex(nfa, node, nibble, 1);
            continue;
        }
        struct byte_set digits = {0};
        byte_set_add(&digits, 'a' + nibble, 'a' + (nibble | 0xf >> (bits - done)));
        node = nfa_child(nfa, node, NFA_SET, nfa_set(nfa, &digits));
    }
    return node;
}

static void add_both_families(struct nfa *nfa, enum pk_root root, __u32 port, bool is_loopback, unsigned slot,
                              uint16_t mark)
{
    struct pk_endpoint ipv4 = {.port = port}, ipv6 = {.port = port};
    pk_set_ipv4(&ipv4, 0);
    if (is_loopback) {
        pk_set_loopback(&ipv4);
        pk_set_loopback(&ipv6);
    }
    nfa_mark(nfa, add_prefix(nfa, root, &ipv4, is_loopback ? 128 : 0), slot, mark, 0);
    nfa_mark(nfa, add_prefix(nfa, root, &ipv6, is_loopback ? 128 : 0), slot, mark, 0);
}

static nfa_node add_host(struct nfa *nfa, const struct destination *destination, __u32 port)
{
    nfa_node node = nfa_hex(nfa, nfa->roots[PK_ROOT_HOST], port, PK_PORT_DIGITS);
    if (destination->is_subdomains) {
        node = nfa_child(nfa, node, NFA_SET, nfa_set_except(nfa, '\0'));
        if (nfa_is_leaf(nfa, node))
            nfa_link(nfa, node, NFA_SET, nfa_set_except(nfa, '\0'), node);
        node = nfa_bytes(nfa, node, ".", 1);
    }
    return nfa_word(nfa, node, destination->host);
}

static void add_unix(struct compiler *compiler, const char *text, unsigned slot, uint16_t mark)
{
    struct nfa *nfa = &compiler->nfa;
    nfa_node root = nfa->roots[PK_ROOT_UNIX];
    if (*text == '@') {
        nfa_mark(nfa, nfa_word(nfa, root, text), slot, mark, 0);
        return;
    }
    AUTO_PATTERN struct pattern pattern = pattern_split(text, PATTERN_ALLOWING, compiler->context);
    if (!pattern.literal)
        return;
    AUTO_FREE char *literal = resolve_path(
        slot == PK_NETWORK_ALLOW ? &compiler->for_allows : &compiler->for_blocks, pattern.literal);
    nfa_mark(nfa, glob_add_path(nfa, root, literal, pattern.wildcards), slot, mark, 0);
    if (slot == PK_NETWORK_ALLOW)
        compile_keep_visible(compiler, literal);
}

static void add_destination(struct compiler *compiler, const struct entry *entry, enum pk_root root,
                            unsigned slot)
{
    struct nfa *nfa = &compiler->nfa;
    struct destination destination;
    if (destination_parse(entry->text, &destination) < 0)
        return;
    uint16_t mark = compiler_add_rule(compiler, entry);
    __u32 port = destination.endpoint.port;
    if (slot == PK_NETWORK_MOCK) {
        struct compiled_rule *rule = &compiler->output->rules.items[compiler->output->rules.count - 1];
        destination_parse_mock(entry->value->valuestring, &rule->mock);
    }

    if (destination.kind == DESTINATION_UNIX) {
        add_unix(compiler, destination.path, slot, mark);
    } else if (destination.kind == DESTINATION_HOST) {
        nfa_mark(nfa, add_host(nfa, &destination, port), slot, mark, 0);
        nfa_mark(nfa, add_host(nfa, &destination, PK_ANY_LISTED_PORT), slot, mark, 0);
    } else if (destination.kind == DESTINATION_LOCALHOST || destination_is_wildcard(&destination)) {
        add_both_families(nfa, root, port, destination.kind == DESTINATION_LOCALHOST, slot, mark);
    } else {
        nfa_mark(nfa, add_prefix(nfa, root, &destination.endpoint, destination.prefix_bits), slot, mark, 0);
    }
}

static void add_lists(struct compiler *compiler, const struct policy *source)
{
    static const struct {
        enum policy_list list;
        enum pk_root root;
        enum pk_network_slot slot;
    } lists[] = {
        {LIST_NETWORK_ALLOWED, PK_ROOT_ADDRESS, PK_NETWORK_ALLOW},
        {LIST_NETWORK_PRIVATE, PK_ROOT_ADDRESS, PK_NETWORK_ALLOW_PRIVATE},
        {LIST_NETWORK_DENIED, PK_ROOT_ADDRESS, PK_NETWORK_DENY},
        {LIST_MOCKS, PK_ROOT_ADDRESS, PK_NETWORK_MOCK},
        {LIST_QUIET_SOCKETS, PK_ROOT_ADDRESS, PK_NETWORK_QUIET},
        {LIST_LISTEN, PK_ROOT_LISTEN, PK_NETWORK_ALLOW},
        {LIST_TRIP_DESTINATIONS, PK_ROOT_ADDRESS, PK_NETWORK_TRIPWIRE},
        {LIST_FAULT_DESTINATIONS, PK_ROOT_ADDRESS, PK_NETWORK_FAULT},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(lists); index++)
        vector_each(entry, &source->lists[lists[index].list])
            if (lists[index].list != LIST_NETWORK_ALLOWED || !compiler->has_only_mocks)
                add_destination(compiler, entry, lists[index].root, lists[index].slot);
    AUTO_VECTOR entries found = {0};
    vector_each(entry, &source->lists[LIST_DISCOVERED])
        discovered_list(compiler->context, entry, &found);
    vector_each(entry, &found)
        if (!compiler->has_only_mocks)
            add_destination(compiler, entry, PK_ROOT_ADDRESS, PK_NETWORK_ALLOW);
}

static void open_what_ceiling_omits(struct compiler *compiler)
{
    const struct policy *ceiling = compiler->input->policy;
    struct nfa *nfa = &compiler->nfa;
    uint16_t mark = compiler_add_implied_rule(compiler, "ceiling", "any");
    if (!ceiling->has_list[LIST_LISTEN])
        add_both_families(nfa, PK_ROOT_LISTEN, 0, false, PK_NETWORK_ALLOW, mark);
    if (ceiling->has_switch[SWITCH_EGRESS_OPEN] ? !ceiling->switches[SWITCH_EGRESS_OPEN]
                                                : ceiling->has_list[LIST_NETWORK_ALLOWED])
        return;
    compiler->flags |= PK_TABLES_EGRESS_OPEN;
    nfa_mark(nfa, nfa_bytes(nfa, nfa->roots[PK_ROOT_UNIX], "/", 1), PK_NETWORK_ALLOW, mark, 0);
    nfa_mark(nfa, nfa_bytes(nfa, nfa->roots[PK_ROOT_UNIX], "@", 1), PK_NETWORK_ALLOW, mark, 0);
}

static void mark_network(struct compiler *compiler, const char *text, unsigned slot, const char *rule)
{
    struct nfa *nfa = &compiler->nfa;
    struct destination network;
    if (destination_parse(text, &network) == 0 && network.kind == DESTINATION_ADDRESS)
        nfa_mark(nfa, add_prefix(nfa, PK_ROOT_ADDRESS, &network.endpoint, network.prefix_bits), slot,
                 compiler_add_implied_rule(compiler, rule, text), 0);
}

void compile_network(struct compiler *compiler)
{
    const struct compile_input *input = compiler->input;
    add_unix(compiler, INSIDE_SOCKET, PK_NETWORK_ALLOW,
             compiler_add_implied_rule(compiler, "baseline:why", "unix:" INSIDE_SOCKET));
    // Where the form of an address misleads: the host's own networks are private, and a probe's stands for
    // public ones.
    const strings *local = &compiler->context->local_networks;
    for (size_t index = 0; index < local->count && index < MAX_LOCAL_NETWORKS; index++)
        mark_network(compiler, local->items[index], PK_NETWORK_ON_LINK, "baseline:local-network");
    if (compiler->context->is_probe)
        mark_network(compiler, PROBE_NETWORK, PK_NETWORK_ALLOW_PRIVATE, "baseline:probe");
    if (input->is_ceiling) {
        open_what_ceiling_omits(compiler);
    } else {
        add_unix(compiler, CONTROL_SOCKET, PK_NETWORK_PRIVATE,
                 compiler_add_implied_rule(compiler, "self-protection", "unix:" CONTROL_SOCKET));
        vector_each(profile, input->profiles)
            if (profile->is_picked)
                add_lists(compiler, &profile->policy);
    }
    if (input->grants)
        add_lists(compiler, input->grants);
    add_lists(compiler, input->policy);
    if (input->policy->switches[SWITCH_EGRESS_OPEN] && !compiler->has_only_mocks)
        compiler->flags |= PK_TABLES_EGRESS_OPEN;
}
