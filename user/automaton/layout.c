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

static uint32_t offset_of(uint32_t section, uint32_t number, size_t record_bytes)
{
    return number ? (uint32_t)(section + number * record_bytes) : 0;
}

struct pk_tables_header *dfa_lay_out(const struct dfa *dfa, const struct pk_rule *rules, size_t rule_count)
{
    size_t used = sizeof(struct pk_tables_header);
    uint32_t guards = reserve(&used, dfa->guards.bytes.length);
    uint32_t marks = reserve(&used, dfa->marks.bytes.length);
    uint32_t rule_section = reserve(&used, rule_count * sizeof *rules);
    uint32_t rows = reserve(&used, dfa->rows.bytes.length);
    uint32_t states = reserve(&used, dfa->states.count * sizeof(struct pk_state));
    used = roundup(used, PK_PAGE_BYTES);

    char *bytes = allocate(used);
    struct pk_tables_header *header = (struct pk_tables_header *)bytes;
    *header = (struct pk_tables_header){
        .version = PK_TABLES_VERSION, .bytes = (uint32_t)used, .rules = rule_section};
    memcpy(header->byte_class, dfa->byte_class, sizeof header->byte_class);
    for (size_t root = 0; root < PK_ROOT_CAPACITY; root++)
        header->roots[root] = offset_of(states, dfa->roots[root], sizeof(struct pk_state));

    memcpy(bytes + guards, dfa->guards.bytes.bytes, dfa->guards.bytes.length);
    memcpy(bytes + marks, dfa->marks.bytes.bytes, dfa->marks.bytes.length);
    if (rule_count)
        memcpy(bytes + rule_section, rules, rule_count * sizeof *rules);

    const uint32_t *cells = intern_get(&dfa->rows, 0, NULL);
    for (size_t cell = 0; cell < dfa->rows.bytes.length / sizeof *cells; cell++)
        ((uint32_t *)(bytes + rows))[cell] = offset_of(states, cells[cell], sizeof(struct pk_state));

    struct pk_state *record = (struct pk_state *)(bytes + states);
    vector_each(state, &dfa->states) {
        uint32_t guard = offset_of(guards, state->guard, sizeof(struct pk_guard)) / sizeof(struct pk_guard);
        *record++ = (struct pk_state){
            .next = offset_of(states, state->next, sizeof(struct pk_state)),
            .row = (uint32_t)(rows + (size_t)state->row * dfa->class_count * sizeof *cells),
            .marks = offset_of(marks, state->marks, sizeof(struct pk_marks)),
            .edge = guard << PK_GUARD_SHIFT | state->byte,
        };
    }
    return header;
}
