#include "resolver/chain.h"

#include <sys/param.h>

#include "control/resolver_protocol.h"

#define MAX_ALIASES 12

struct chain chain_new(const ldns_rdf *name, ldns_rr_type type)
{
    return (struct chain){
        .type = type, .end = name, .records = must(ldns_rr_list_new()), .ttl = RESOLVER_MAX_TTL};
}

void chain_free(struct chain *chain)
{
    ldns_rr_list_deep_free(TAKE(chain->records));
}

static bool belongs(const struct chain *chain, const ldns_rr *record, ldns_rr_type type)
{
    return ldns_rr_get_type(record) == type && ldns_rr_get_class(record) == LDNS_RR_CLASS_IN &&
           ldns_rr_rd_count(record) > 0 && ldns_dname_compare(ldns_rr_owner(record), chain->end) == 0;
}

// Keeps up to `most` of the answers that have this type and are about the chain's end.
static size_t keep(struct chain *chain, const ldns_rr_list *answers, ldns_rr_type type, size_t most)
{
    size_t kept = 0;
    for (size_t index = 0; index < ldns_rr_list_rr_count(answers) && kept < most; index++) {
        const ldns_rr *record = ldns_rr_list_rr(answers, index);
        if (!belongs(chain, record, type))
            continue;
        // A TTL with its top bit set counts as zero.
        chain->ttl = MIN(chain->ttl, ldns_rr_ttl(record) > INT32_MAX ? 0 : ldns_rr_ttl(record));
        ldns_rr_list_push_rr(chain->records, must(ldns_rr_clone(record)));
        kept++;
    }
    return kept;
}

static enum chain_state follow(struct chain *chain, const ldns_pkt *reply)
{
    size_t aliases_before = chain->aliases;
    while (!keep(chain, ldns_pkt_answer(reply), chain->type, RESOLVER_MAX_ADDRESSES)) {
        if (!keep(chain, ldns_pkt_answer(reply), LDNS_RR_TYPE_CNAME, 1))
            return chain->aliases > aliases_before ? CHAIN_INCOMPLETE : CHAIN_NO_DATA;
        chain->end = ldns_rr_rdf(ldns_rr_list_rr(chain->records, chain->aliases), 0);
        if (++chain->aliases > MAX_ALIASES)
            return CHAIN_BROKEN;
    }
    return CHAIN_ANSWERED;
}

enum chain_state chain_extend(struct chain *chain, const ldns_pkt *reply)
{
    if (ldns_pkt_get_rcode(reply) == LDNS_RCODE_NXDOMAIN)
        return CHAIN_NO_NAME;
    enum chain_state state = follow(chain, reply);
    // No client is told to keep a record for longer than the kernel will.
    for (size_t index = 0; index < ldns_rr_list_rr_count(chain->records); index++)
        ldns_rr_set_ttl(ldns_rr_list_rr(chain->records, index), chain->ttl);
    return state;
}
