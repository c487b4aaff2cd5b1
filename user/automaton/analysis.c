// What the builder needs to know about the whole automaton before it starts.
#include "automaton/nfa.h"

// Parts each class into the bytes in the set and the others.
static unsigned split_classes(uint8_t byte_class[256], const struct byte_set *set)
{
    uint16_t renamed[256][2] = {0};
    unsigned count = 0;
    for (unsigned byte = 0; byte < 256; byte++) {
        uint16_t *name = &renamed[byte_class[byte]][byte_set_has(set, byte)];
        if (!*name)
            *name = (uint16_t)++count;
        byte_class[byte] = (uint8_t)(*name - 1);
    }
    return count;
}

unsigned nfa_byte_classes(const struct nfa *nfa, uint8_t byte_class[256])
{
    // If all 256 are spelt out, the last takes the class that the unspelt would have had.
    unsigned spelt = 0;
    for (unsigned byte = 0; byte < 256; byte++)
        byte_class[byte] = byte_set_has(&nfa->spelt, byte) ? (uint8_t)++spelt : 0;
    unsigned count = split_classes(byte_class, &nfa->spelt);
    for (uint32_t set = 0; set < intern_count(&nfa->sets); set++)
        count = split_classes(byte_class, nfa_set_numbered(nfa, set));
    return count;
}

// Above a node's effects ahead are, meanwhile, those that it has itself or reaches without input.
#define AT_ONCE_SHIFT 4
#define AHEAD_MASK ((1 << AT_ONCE_SHIFT) - 1)

static inline __attribute__((always_inline)) uint8_t effects_of(const struct nfa *nfa, const uint8_t *found,
                                                                nfa_node node)
{
    unsigned effects = (unsigned)nfa->nodes.items[node].effects << AT_ONCE_SHIFT;
    nfa_each_edge(edge, nfa, node) {
        unsigned after = found[edge->target];
        effects |= edge->step == NFA_EMPTY ? after : (after | after >> AT_ONCE_SHIFT) & AHEAD_MASK;
    }
    return (uint8_t)effects;
}

uint8_t *nfa_effects_ahead(const struct nfa *nfa)
{
    uint8_t *found = allocate(nfa->nodes.count);
    // A trie's steps lead to newer nodes, which are settled first. So only a link can need another round.
    for (nfa_node newest = (nfa_node)nfa->nodes.count - 1; newest;) {
        for (; newest; newest--)
            found[newest] = effects_of(nfa, found, newest);
        vector_each(node, &nfa->linking)
            if (*node > newest && found[*node] != effects_of(nfa, found, *node))
                newest = *node;
    }
    for (size_t node = 0; node < nfa->nodes.count; node++)
        found[node] &= AHEAD_MASK;
    return found;
}
