// Rules as a nondeterministic automaton. It is a trie where it can be: rules share their common start.
#pragma once

#include "base/intern.h"
#include "shared/tables.h"

// 0 is no node.
typedef uint32_t nfa_node;

enum nfa_step {
    NFA_BYTE,
    NFA_SET,       // The value comes from nfa_set.
    NFA_EMPTY,     // Takes no input. The value only tells such steps apart.
    NFA_OTHERWISE, // Any byte for which the node has no NFA_BYTE step.
};

// Values for NFA_EMPTY.
enum nfa_branch {
    NFA_BRANCH_STAR,
    NFA_BRANCH_DIRECTORIES,
    NFA_BRANCH_WORDS,
    NFA_BRANCH_KNOWN_OPTIONS,
    NFA_BRANCH_ANY_OPTIONS,
};

// What a marked node means for the pk_guard of the states before it.
enum nfa_effect {
    NFA_BLOCKS = 1 << 0,
    NFA_OPENS = 1 << 1,
};

struct byte_set {
    uint64_t bits[4];
};

struct nfa_edge {
    uint32_t next; // The node's next edge, or 0.
    nfa_node target;
    uint32_t value;
    uint8_t step;
    bool is_trie;
};

struct nfa_node_data {
    uint32_t first_edge;
    uint32_t marks; // Index in nfa.marks; 0 for none.
    uint16_t rule;  // The first to pass through it.
    uint16_t depth; // Bytes spelt out since the root or the last wildcard.
    uint8_t steps;  // A bit for each nfa_step that leaves it.
    uint8_t effects;
    bool ends_component : 1;
    // Bits for groups of nodes. Reaching a node that prunes a group ends every match that stands in it. So a
    // list of names can match anywhere but beneath some directories, and does not multiply the states there.
    uint8_t group : 4, prunes : 4;
};

struct nfa {
    VECTOR(struct nfa_node_data) nodes;
    VECTOR(struct nfa_edge) edges;
    VECTOR(struct pk_marks) marks;
    VECTOR(nfa_node) linking; // Those that nfa_link has given a step.
    struct intern sets;
    struct byte_set spelt; // The bytes of all NFA_BYTE steps.
    nfa_node roots[PK_ROOT_CAPACITY];
    uint16_t rule; // The one being added.
    uint8_t group; // That new nodes get.
};

#define nfa_each_edge(edge, nfa, node)                                                                       \
    for (const struct nfa_edge *(edge) = (nfa)->edges.items + (nfa)->nodes.items[node].first_edge;           \
         (edge) != (nfa)->edges.items; (edge) = (nfa)->edges.items + (edge)->next)

void nfa_init(struct nfa *nfa);
void nfa_free(struct nfa *nfa);

nfa_node nfa_add_node(struct nfa *nfa);
// Follows a trie step, adding it if it is new.
nfa_node nfa_child(struct nfa *nfa, nfa_node from, enum nfa_step step, uint32_t value);
nfa_node nfa_bytes(struct nfa *nfa, nfa_node from, const char *bytes, size_t length);
// The text and its NUL.
nfa_node nfa_word(struct nfa *nfa, nfa_node from, const char *text);
// As pk_scan_hex feeds it.
nfa_node nfa_hex(struct nfa *nfa, nfa_node from, uint64_t value, unsigned digits);
// Adds a step that nfa_child never follows, such as a loop.
void nfa_link(struct nfa *nfa, nfa_node from, enum nfa_step step, uint32_t value, nfa_node to);
#define nfa_join(nfa, from, to) nfa_link(nfa, from, NFA_EMPTY, 0, to)
// Whether the node has no steps out of it yet.
bool nfa_is_leaf(const struct nfa *nfa, nfa_node node);

uint32_t nfa_set(struct nfa *nfa, const struct byte_set *set);
const struct byte_set *nfa_set_numbered(const struct nfa *nfa, uint32_t number);
// Every byte but NUL and the one given.
uint32_t nfa_set_except(struct nfa *nfa, unsigned char excluded);

void nfa_mark(struct nfa *nfa, nfa_node node, unsigned slot, uint16_t mark, unsigned effects);
void nfa_clear(struct nfa *nfa, nfa_node node, uint16_t slots, unsigned effects);

// analysis.c
// Bytes that no step tells apart share a class, and so a column in every row. Returns how many there are.
unsigned nfa_byte_classes(const struct nfa *nfa, uint8_t byte_class[256]);
// By node, the nfa_effects of all that more input can lead to. Returns memory to free.
uint8_t *nfa_effects_ahead(const struct nfa *nfa);

static inline void byte_set_add(struct byte_set *set, unsigned first, unsigned last)
{
    for (unsigned byte = first; byte <= last; byte++)
        set->bits[byte / 64] |= 1ULL << (byte % 64);
}

static inline void byte_set_remove(struct byte_set *set, unsigned byte)
{
    set->bits[byte / 64] &= ~(1ULL << (byte % 64));
}

static inline bool byte_set_has(const struct byte_set *set, unsigned byte)
{
    return set->bits[byte / 64] >> (byte % 64) & 1;
}
