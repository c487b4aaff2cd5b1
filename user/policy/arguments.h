// The part of a command rule after the program: global options, then the entry's words.
#pragma once

#include "automaton/nfa.h"
#include "policy/requirements.h"

// Adds the words after `program`, a node just past the program's NUL, and returns the node after the last.
// `description` is the program's profile data, or NULL. An allowing entry passes over only the options
// that it lists. A restricting one passes over any, and allows that one it does not know takes a value.
nfa_node arguments_add(struct nfa *nfa, nfa_node program, const cJSON *description, bool restricting,
                       const word_list *words);
// Adds one word, as a trie where it can, and returns the node at the start of the next.
nfa_node arguments_add_word(struct nfa *nfa, nfa_node from, struct word word);
// A node that takes the rest of a word and then leads to `next`.
nfa_node arguments_add_rest_of_word(struct nfa *nfa, nfa_node next);
// Lets every node from `first` on leave the known options, for one that may or may not take a value.
void arguments_add_unknown_options(struct nfa *nfa, nfa_node first, nfa_node start, nfa_node value);

// any_order.c: the command lines that meet an entry's requirements in any order and any spelling.
struct any_order {
    nfa_node start;         // Before the first argument.
    nfa_node after_command; // Past the first operand, for git-push. 0 if the entry has none.
    nfa_node end;
};

// All 0 if it needs too many states.
struct any_order any_order_add(struct nfa *nfa, const struct requirements *needs);
