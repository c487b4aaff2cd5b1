#include "policy/arguments.h"

#include <string.h>

nfa_node arguments_add_rest_of_word(struct nfa *nfa, nfa_node next)
{
    nfa_node rest = nfa_add_node(nfa);
    nfa_link(nfa, rest, NFA_SET, nfa_set_except(nfa, '\0'), rest);
    nfa_link(nfa, rest, NFA_BYTE, '\0', next);
    return rest;
}

// After the option, its NUL leads to `next`; with `=`, the rest of the word leads to `joined`.
static void add_options(struct nfa *nfa, nfa_node dash, const cJSON *options, nfa_node next, nfa_node joined)
{
    json_each(option, options) {
        const char *text = cJSON_GetStringValue(option);
        if (!text || *text != '-')
            continue;
        nfa_node end = nfa_bytes(nfa, dash, text + 1, strlen(text + 1));
        nfa_link(nfa, end, NFA_BYTE, '\0', next);
        if (joined)
            nfa_link(nfa, end, NFA_BYTE, '=', joined);
    }
}

static bool has_step(const struct nfa *nfa, nfa_node node, unsigned char byte)
{
    nfa_each_edge(edge, nfa, node)
        if (edge->step == NFA_BYTE && edge->value == byte)
            return true;
    return false;
}

void arguments_add_unknown_options(struct nfa *nfa, nfa_node first, nfa_node start, nfa_node value)
{
    nfa_node end = (nfa_node)nfa->nodes.count, either = nfa_add_node(nfa), unknown = nfa_add_node(nfa);
    nfa_join(nfa, either, start);
    nfa_join(nfa, either, value);
    for (nfa_node node = first; node <= unknown; node = node + 1 == end ? unknown : node + 1) {
        if (!has_step(nfa, node, '\0'))
            nfa_link(nfa, node, NFA_BYTE, '\0', either);
        if (!has_step(nfa, node, '='))
            nfa_link(nfa, node, NFA_BYTE, '=', value);
        nfa_link(nfa, node, NFA_OTHERWISE, 0, unknown);
    }
}

nfa_node arguments_add_word(struct nfa *nfa, nfa_node from, struct word word)
{
    if (word.kind == WORD_EXACT)
        return nfa_word(nfa, from, word.text);
    if (word.kind == WORD_RUN) {
        nfa_node run = nfa_child(nfa, from, NFA_EMPTY, NFA_BRANCH_WORDS);
        if (nfa_is_leaf(nfa, run))
            nfa_join(nfa, run, arguments_add_rest_of_word(nfa, run));
        return run;
    }
    nfa_node start = nfa_bytes(nfa, from, word.text, strlen(word.text));
    nfa_node rest = nfa_child(nfa, start, NFA_EMPTY, NFA_BRANCH_STAR);
    if (nfa_is_leaf(nfa, rest))
        nfa_link(nfa, rest, NFA_SET, nfa_set_except(nfa, '\0'), rest);
    return nfa_word(nfa, rest, "");
}

nfa_node arguments_add(struct nfa *nfa, nfa_node program, const cJSON *description, bool restricting,
                       const word_list *words)
{
    if (!words->count)
        return program;
    nfa_node start =
        nfa_child(nfa, program, NFA_EMPTY, restricting ? NFA_BRANCH_ANY_OPTIONS : NFA_BRANCH_KNOWN_OPTIONS);
    if (nfa_is_leaf(nfa, start) && (description || restricting)) {
        nfa_node value = arguments_add_rest_of_word(nfa, start), dash = nfa_add_node(nfa);
        nfa_link(nfa, start, NFA_BYTE, '-', dash);
        add_options(nfa, dash, json_member(description, "flags"), start, 0);
        add_options(nfa, dash, json_member(description, "valueOptions"), value, value);
        if (restricting)
            arguments_add_unknown_options(nfa, dash, start, value);
    }
    nfa_node node = start;
    const struct word *last = &words->items[words->count - 1];
    for (const struct word *word = words->items; word < last; word++)
        node = arguments_add_word(nfa, node, *word);
    // The match is certain before the word ends, which may be past where a long line is cut.
    if (last->kind == WORD_PREFIX && *last->text)
        return nfa_bytes(nfa, node, last->text, strlen(last->text));
    return arguments_add_word(nfa, node, *last);
}
