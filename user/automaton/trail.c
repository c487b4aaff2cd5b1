#include "automaton/trail.h"

static nfa_node node_at(const struct intern *nodes, uint32_t number)
{
    return *(const nfa_node *)intern_get(nodes, number, NULL);
}

static void take_byte(const struct nfa *nfa, nfa_node node, unsigned char byte, struct intern *next)
{
    bool is_spelt = false;
    nfa_each_edge(edge, nfa, node)
        is_spelt |= edge->step == NFA_BYTE && edge->value == byte;
    nfa_each_edge(edge, nfa, node)
        if ((edge->step == NFA_BYTE && edge->value == byte) || (edge->step == NFA_OTHERWISE && !is_spelt) ||
            (edge->step == NFA_SET && byte_set_has(nfa_set_numbered(nfa, edge->value), byte)))
            intern_add(next, &edge->target, sizeof edge->target);
}

void trail_follow(const struct nfa *nfa, const nfa_nodes *starts, const char *bytes, size_t length,
                  struct intern *passed)
{
    struct intern current = {0};
    vector_each(start, starts)
        intern_add(&current, start, sizeof *start);
    for (size_t index = 0; intern_count(&current); index++) {
        struct intern next = {0};
        for (uint32_t number = 0; number < intern_count(&current); number++) {
            nfa_node node = node_at(&current, number);
            intern_add(passed, &node, sizeof node);
            nfa_each_edge(edge, nfa, node)
                if (edge->step == NFA_EMPTY)
                    intern_add(&current, &edge->target, sizeof edge->target);
            if (index < length)
                take_byte(nfa, node, (unsigned char)bytes[index], &next);
        }
        intern_free(&current);
        current = next;
    }
    intern_free(&current);
}
