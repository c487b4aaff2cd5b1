// The records that answer one question: its aliases in order, then those of the type asked for.
// Whatever else a server sends is dropped, so it cannot slip in an address under another name.
#pragma once

#include "resolver/packet.h"

struct chain {
    ldns_rr_type type;
    const ldns_rdf *end; // The name that the aliases have led to so far.
    ldns_rr_list *records;
    size_t aliases;
    uint32_t ttl; // The lowest.
};

enum chain_state {
    CHAIN_ANSWERED,
    CHAIN_NO_DATA,
    CHAIN_NO_NAME,
    CHAIN_INCOMPLETE, // Ask about `end`.
    CHAIN_BROKEN,
};

// `name` must outlive the chain.
struct chain chain_new(const ldns_rdf *name, ldns_rr_type type);
// Takes what belongs from the reply to a question about `end`.
enum chain_state chain_extend(struct chain *chain, const ldns_pkt *reply);
void chain_free(struct chain *chain);
