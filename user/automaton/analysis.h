// What the builder needs to know about the whole automaton before it starts.
#pragma once

#include "automaton/nfa.h"

// Bytes that no step tells apart share a class, and so a column in every row. Returns how many there are.
unsigned analysis_byte_classes(const struct nfa *nfa, uint8_t byte_class[256]);
// By node, the nfa_effects of all that more input can lead to. Returns memory to free.
uint8_t *analysis_effects_ahead(const struct nfa *nfa);
