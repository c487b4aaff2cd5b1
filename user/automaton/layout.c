#include <string.h>
#include <sys/param.h>

#include "automaton/dfa.h"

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
    size_t used = DFA_FIRST_STATE + vector_bytes(&dfa->states);
    uint32_t guards = reserve(&used, vector_bytes(&dfa->guards));
    uint32_t marks = reserve(&used, vector_bytes(&dfa->marks));
    uint32_t rule_section = reserve(&used, rule_count * sizeof *rules);
    uint32_t cells = reserve(&used, vector_bytes(&dfa->cells));
    used = roundup(used, PK_PAGE_BYTES);

    char *bytes = allocate(used);
    struct pk_tables_header *header = (struct pk_tables_header *)bytes;
    *header = (struct pk_tables_header){
        .version = PK_TABLES_VERSION, .bytes = (uint32_t)used, .rules = rule_section};
    memcpy(header->byte_class, dfa->byte_class, sizeof header->byte_class);
    memcpy(header->roots, dfa->roots, sizeof header->roots);
    memcpy(bytes + guards, dfa->guards.items, vector_bytes(&dfa->guards));
    memcpy(bytes + marks, dfa->marks.items, vector_bytes(&dfa->marks));
    if (dfa->cells.count)
        memcpy(bytes + cells, dfa->cells.items, vector_bytes(&dfa->cells));
    if (rule_count)
        memcpy(bytes + rule_section, rules, rule_count * sizeof *rules);

    struct pk_state *record = (struct pk_state *)(bytes + DFA_FIRST_STATE);
    vector_each(state, &dfa->states) {
        uint32_t guard = offset_of(guards, state->edge >> PK_GUARD_SHIFT, sizeof(struct pk_guard));
        *record++ = (struct pk_state){
            .next = state->next,
            .row = (uint32_t)(cells + state->row * sizeof *dfa->cells.items),
            .marks = offset_of(marks, state->marks, sizeof(struct pk_marks)),
            .edge = (uint32_t)(guard / sizeof(struct pk_guard)) << PK_GUARD_SHIFT | (uint8_t)state->edge,
        };
    }
    return header;
}
