#include <string.h>
#include <sys/param.h>

#include "automaton/dfa.h"
#include "base/intern.h"

// Each section starts on a multiple of the largest record, so every record is aligned to its size.
static uint32_t reserve(size_t *used, size_t bytes)
{
    size_t start = roundup(*used, sizeof(struct pk_rule));
    *used = start + bytes;
    return (uint32_t)start;
}

static uint32_t offset_of(uint32_t section, uint32_t index, size_t record_bytes)
{
    return index ? (uint32_t)(section + index * record_bytes) : 0;
}

struct pk_tables_header *dfa_lay_out(const struct dfa *dfa, const struct pk_rule *rules, size_t rule_count)
{
    // Wildcards lead to the same row by many ways.
    AUTO_INTERN struct intern rows = {0};
    AUTO_FREE uint32_t *row_numbers =
        allocate((dfa->cells.count / dfa->class_count + 1) * sizeof *row_numbers);
    size_t row_bytes = dfa->class_count * sizeof *dfa->cells.items;
    for (size_t cell = 0; cell < dfa->cells.count; cell += dfa->class_count)
        row_numbers[cell / dfa->class_count] = intern_add(&rows, dfa->cells.items + cell, row_bytes);

    size_t used = DFA_FIRST_STATE + vector_bytes(&dfa->states);
    uint32_t guards = reserve(&used, vector_bytes(&dfa->guards));
    uint32_t marks = reserve(&used, vector_bytes(&dfa->marks));
    uint32_t rule_section = reserve(&used, rule_count * sizeof *rules);
    uint32_t cells = reserve(&used, intern_count(&rows) * row_bytes);
    used = roundup(used, PK_PAGE_BYTES);

    char *bytes = allocate(used);
    struct pk_tables_header *header = (struct pk_tables_header *)bytes;
    *header = (struct pk_tables_header){
        .version = PK_TABLES_VERSION, .bytes = (uint32_t)used, .rules = rule_section};
    memcpy(header->byte_class, dfa->byte_class, sizeof header->byte_class);
    memcpy(header->roots, dfa->roots, sizeof header->roots);
    memcpy(bytes + guards, dfa->guards.items, vector_bytes(&dfa->guards));
    memcpy(bytes + marks, dfa->marks.items, vector_bytes(&dfa->marks));
    for (uint32_t row = 0; row < intern_count(&rows); row++)
        memcpy(bytes + cells + row * row_bytes, intern_get(&rows, row, NULL), row_bytes);
    if (rule_count)
        memcpy(bytes + rule_section, rules, rule_count * sizeof *rules);

    struct pk_state *record = (struct pk_state *)(bytes + DFA_FIRST_STATE);
    vector_each(state, &dfa->states) {
        uint32_t guard = offset_of(guards, state->edge >> PK_GUARD_SHIFT, sizeof(struct pk_guard));
        *record++ = (struct pk_state){
            .next = state->next,
            .row = (uint32_t)(cells + row_numbers[state->row / dfa->class_count] * row_bytes),
            .marks = offset_of(marks, state->marks, sizeof(struct pk_marks)),
            .edge = (uint32_t)(guard / sizeof(struct pk_guard)) << PK_GUARD_SHIFT | (uint8_t)state->edge,
        };
    }
    return header;
}
