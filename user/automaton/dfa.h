// Turns the automaton into one with a single state at a time, so that the cost of a verdict
// does not grow with the number of rules.
#pragma once

#include "automaton/nfa.h"

// As pk_state, but with numbers in place of offsets. Number 0 is "none" in each table.
struct dfa_state {
    uint32_t next, row, marks, guard;
    uint8_t byte;
};

struct dfa {
    VECTOR(struct dfa_state) states;
    struct intern rows;   // Of uint32_t[class_count].
    struct intern marks;  // Of pk_marks.
    struct intern guards; // Of pk_guard.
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
