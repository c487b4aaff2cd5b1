// Turns the automaton into one with a single state at a time, so that the cost of a verdict
// does not grow with the number of rules.
#pragma once

#include "automaton/nfa.h"

// The states come right after the header, so that their offsets are known while they are being made.
#define DFA_FIRST_STATE                                                                                      \
    ((sizeof(struct pk_tables_header) + sizeof(struct pk_rule) - 1) & -sizeof(struct pk_rule))

// The sections of the tables. A state is named by its offset. In a pk_state, the row, marks and guard are
// still indices here, of which the first marks and the first guard stand for none.
struct dfa {
    VECTOR(struct pk_state) states;
    VECTOR(uint32_t) cells; // Rows of class_count states each.
    VECTOR(struct pk_marks) marks;
    VECTOR(struct pk_guard) guards;
    uint32_t roots[PK_ROOT_CAPACITY];
    uint8_t byte_class[256];
    unsigned class_count;
};

// Fails with -E2BIG if wildcards multiply the states past the limit. *blamed_rule, which starts as
// the first rule that may be blamed, is then the one most to blame, or 0.
int dfa_build(const struct nfa *nfa, struct dfa *dfa, uint16_t *blamed_rule);
void dfa_free(struct dfa *dfa);

// Lays the automaton and the rules out as tables.h describes. Returns memory to free.
struct pk_tables_header *dfa_lay_out(const struct dfa *dfa, const struct pk_rule *rules, size_t rule_count);
