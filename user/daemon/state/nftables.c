// nftables' `socket cgroupv2`, and the cgroup matches that iptables-nft keeps there.
#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nf_tables_compat.h>
#include <linux/netfilter/nfnetlink.h>
#include <stdio.h>

#include "base/error.h"
#include "base/text.h"
#include "daemon/state/firewall.h"

// The most that the kernel puts in one packet of a dump.
#define PACKET_BYTES 32768

#define each_within(attribute, nest)                                                                         \
    if (nest)                                                                                                \
    mnl_attr_for_each_nested(attribute, nest)

struct set {
    uint8_t family;
    char table[NFT_TABLE_MAXNAMELEN], name[NFT_SET_MAXNAMELEN];
};

struct reading {
    struct firewall *firewall;
    VECTOR(struct set) sets; // That the rules on cgroups look up.
};

// All of these take and give NULL for an attribute that is missing.
static const struct nlattr *child(const struct nlattr *nest, int type)
{
    const struct nlattr *each;
    each_within(each, nest)
        if (mnl_attr_get_type(each) == type)
            return each;
    return NULL;
}

static const struct nlattr *member(const struct nlmsghdr *message, int type)
{
    const struct nlattr *each;
    mnl_attr_for_each(each, message, sizeof(struct nfgenmsg))
        if (mnl_attr_get_type(each) == type)
            return each;
    return NULL;
}

static const char *text_of(const struct nlattr *attribute)
{
    return attribute ? mnl_attr_get_str(attribute) : "";
}

static uint32_t number_of(const struct nlattr *attribute)
{
    return attribute ? ntohl(mnl_attr_get_u32(attribute)) : 0;
}

static const struct nlattr *field(const struct nlattr *expression, const char *kind, int type)
{
    return text_equal(text_of(child(expression, NFTA_EXPR_NAME)), kind)
               ? child(child(expression, NFTA_EXPR_DATA), type)
               : NULL;
}

// With its header, so that no id is made of the ends of two values.
static void note_value(struct firewall *firewall, const struct nlattr *data)
{
    if (data)
        buffer_add(&firewall->values, data, mnl_attr_get_len(data));
}

static void note_set(struct reading *reading, const struct nlmsghdr *rule, const struct nlattr *name)
{
    if (!name)
        return;
    struct set set = {((const struct nfgenmsg *)mnl_nlmsg_get_payload(rule))->nfgen_family};
    snprintf(set.table, sizeof set.table, "%s", text_of(member(rule, NFTA_RULE_TABLE)));
    snprintf(set.name, sizeof set.name, "%s", text_of(name));
    vector_each(known, &reading->sets)
        if (memcmp(known, &set, sizeof set) == 0)
            return;
    vector_push(&reading->sets, set);
}

static int on_rule(const struct nlmsghdr *rule, void *context)
{
    struct reading *reading = context;
    const struct nlattr *expressions = member(rule, NFTA_RULE_EXPRESSIONS), *each;
    bool has_loaded_cgroup = false;
    each_within(each, expressions) {
        const struct nlattr *match = field(each, "match", NFTA_MATCH_INFO);
        if (match && text_equal(text_of(field(each, "match", NFTA_MATCH_NAME)), "cgroup"))
            xtables_note_match(reading->firewall, number_of(field(each, "match", NFTA_MATCH_REV)),
                               mnl_attr_get_payload(match), mnl_attr_get_payload_len(match));
        has_loaded_cgroup |= number_of(field(each, "socket", NFTA_SOCKET_KEY)) == NFT_SOCKET_CGROUPV2;
        if (!has_loaded_cgroup)
            continue;
        note_value(reading->firewall, field(each, "cmp", NFTA_CMP_DATA));
        note_set(reading, rule, field(each, "lookup", NFTA_LOOKUP_SET));
        note_set(reading, rule, field(each, "objref", NFTA_OBJREF_SET_NAME));
    }
    return MNL_CB_OK;
}

static int on_elements(const struct nlmsghdr *message, void *firewall)
{
    const struct nlattr *elements = member(message, NFTA_SET_ELEM_LIST_ELEMENTS), *each;
    each_within(each, elements)
        // The end of an interval is the first value past it.
        if (!(number_of(child(each, NFTA_SET_ELEM_FLAGS)) & NFT_SET_ELEM_INTERVAL_END))
            note_value(firewall, child(each, NFTA_SET_ELEM_KEY));
    return MNL_CB_OK;
}

// The elements of a set or, with none, every rule.
static int dump(struct mnl_socket *kernel, const struct set *set, mnl_cb_t on_message, void *context)
{
    AUTO_FREE char *packet = allocate(PACKET_BYTES);
    struct nlmsghdr *request = mnl_nlmsg_put_header(packet);
    request->nlmsg_type = NFNL_SUBSYS_NFTABLES << 8 | (set ? NFT_MSG_GETSETELEM : NFT_MSG_GETRULE);
    request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
    struct nfgenmsg *header = mnl_nlmsg_put_extra_header(request, sizeof *header);
    if (set) {
        header->nfgen_family = set->family;
        mnl_attr_put_strz(request, NFTA_SET_ELEM_LIST_TABLE, set->table);
        mnl_attr_put_strz(request, NFTA_SET_ELEM_LIST_SET, set->name);
    }
    ssize_t result = mnl_socket_sendto(kernel, request, request->nlmsg_len);
    while (result > 0 && (result = mnl_socket_recvfrom(kernel, packet, PACKET_BYTES)) > 0)
        result = mnl_cb_run(packet, (size_t)result, 0, 0, on_message, context);
    if (result == 0 || (!set && errno == EINVAL)) // A kernel without nftables.
        return 0;
    return errno == ENOENT ? fail(EINTR, "nftables' sets keep changing")
                           : fail_errno("cannot read nftables' rules");
}

int nftables_read(struct firewall *firewall)
{
    struct mnl_socket *kernel = mnl_socket_open2(NETLINK_NETFILTER, SOCK_CLOEXEC);
    if (!kernel)
        return errno == EPROTONOSUPPORT ? 0 : fail_errno("cannot read nftables' rules");
    struct reading reading = {firewall};
    int result = dump(kernel, NULL, on_rule, &reading);
    vector_each(set, &reading.sets)
        result = result < 0 ? result : dump(kernel, set, on_elements, firewall);
    free(reading.sets.items);
    mnl_socket_close(kernel);
    return result;
}
