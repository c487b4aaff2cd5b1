// Runs the automaton as it stands, for a compiler that has to know what its own rules match.
#pragma once

#include "automaton/nfa.h"

typedef VECTOR(nfa_node) nfa_nodes;

// Adds to `passed`, as keys, all nodes that any start of the bytes leads to from `starts`.
void trail_follow(const struct nfa *nfa, const nfa_nodes *starts, const char *bytes, size_t length,
                  struct intern *passed);
