#include "automaton/dfa.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "automaton/subsets.h"

// Plain rules need about a state for each node. These leave wildcards room and still refuse quickly.
#define SPARE_STATES 150000
#define STATES_PER_NODE 56

// A row is class_count sets, then its place in dfa.cells, and the class that was left out there. Both plus
// one.
#define ROW_WORDS(builder) ((builder)->dfa->class_count + 2)
// Away from the end of a path component, guards are not compared. It is enough to know that there is one.
#define SOME_BLOCKS 1

struct builder {
    const struct nfa *nfa;
    struct dfa *dfa;
    struct subsets subsets;
    VECTOR(uint32_t) rows;
    struct intern recipes;
    VECTOR(uint32_t) recipe;
    uint32_t last_recipe;
    VECTOR(uint32_t) rows_by_recipe;
    // Reached, and with a state that is still blank. The newest goes first, which keeps a literal's states
    // together.
    VECTOR(subset) waiting;
    VECTOR(subset) undescribed;
    uint8_t *effects_ahead; // By node.
    uint8_t class_byte[256];
};

// Valid until the next set is made.
static struct subset_data *data_of(const struct builder *builder, subset set)
{
    return &builder->subsets.all.items[set];
}

static uint32_t copy_row(struct builder *builder, uint32_t row)
{
    unsigned words = ROW_WORDS(builder);
    uint32_t *copy = vector_extend(&builder->rows, words);
    memcpy(copy, builder->rows.items + row, words * sizeof *copy);
    copy[words - 2] = copy[words - 1] = 0;
    builder->subsets.allowance -= words;
    return (uint32_t)(copy - builder->rows.items);
}

// A row that is right for every byte, the set's own included. The set keeps it for the next to ask.
static uint32_t whole_row(struct builder *builder, subset set)
{
    struct subset_data *data = data_of(builder, set);
    unsigned own_class = builder->dfa->byte_class[data->byte];
    if (builder->rows.items[data->row + own_class] != data->next) {
        data->row = copy_row(builder, data->row);
        builder->rows.items[data->row + own_class] = data->next;
    }
    return data->row;
}

static void add_wide_step(struct builder *builder, subset *row, const struct byte_set *bytes, nfa_node target)
{
    // Most cells hold the same, and most of the others stand alone.
    subset before[2] = {UINT32_MAX, UINT32_MAX}, after[2] = {0};
    for (unsigned class = 0, latest = 0; class < builder->dfa->class_count; class ++) {
        if (!byte_set_has(bytes, builder->class_byte[class]))
            continue;
        if (row[class] != before[latest] && row[class] != before[latest ^= 1]) {
            before[latest] = row[class];
            after[latest] = subset_reach(&builder->subsets, row[class], target);
        }
        row[class] = after[latest];
    }
    builder->subsets.allowance -= builder->dfa->class_count;
}

// The step that stays out of the row. One of the trie's is the least likely to be shared.
static const struct nfa_edge *own_step(const struct nfa *nfa, nfa_node node)
{
    const struct nfa_edge *own = NULL;
    nfa_each_edge(edge, nfa, node)
        if (edge->step == NFA_BYTE && !(own && own->is_trie))
            own = edge;
    return own;
}

static bool is_in_row(const struct nfa_edge *edge, const struct nfa_edge *own)
{
    return edge->step != NFA_EMPTY && !(edge->step == NFA_BYTE && edge->value == own->value);
}

static struct byte_set bytes_left_over(const struct nfa *nfa, nfa_node node, const struct nfa_edge *own)
{
    struct byte_set bytes = {{~0ULL, ~0ULL, ~0ULL, ~0ULL}};
    nfa_each_edge(edge, nfa, node)
        if (edge->step == NFA_BYTE && is_in_row(edge, own))
            byte_set_remove(&bytes, edge->value);
    return bytes;
}

// `base` with the node's steps added, or `base` itself if there are none to add.
static uint32_t extend_row(struct builder *builder, uint32_t base, nfa_node node, const struct nfa_edge *own)
{
    const struct nfa *nfa = builder->nfa;
    uint32_t row = base;
    nfa_each_edge(edge, nfa, node) {
        if (!is_in_row(edge, own) || builder->subsets.allowance <= 0)
            continue;
        if (row == base)
            row = copy_row(builder, base);
        if (edge->step == NFA_BYTE) {
            subset *cell = builder->rows.items + row + builder->dfa->byte_class[edge->value];
            *cell = subset_reach(&builder->subsets, *cell, edge->target);
        } else {
            struct byte_set bytes =
                edge->step == NFA_SET ? *nfa_set_numbered(nfa, edge->value) : bytes_left_over(nfa, node, own);
            add_wide_step(builder, builder->rows.items + row, &bytes, edge->target);
        }
    }
    return row;
}

// Along a program's known options, every node has the same ways out to the unknown ones.
static uint32_t share_row(struct builder *builder, uint32_t base, nfa_node node, const struct nfa_edge *own)
{
    builder->recipe.count = 0;
    vector_push(&builder->recipe, base);
    nfa_each_edge(edge, builder->nfa, node)
        if (is_in_row(edge, own)) {
            vector_push(&builder->recipe, edge->value << 2 | edge->step);
            vector_push(&builder->recipe, edge->target);
        }
    uint32_t number = intern_add_likely(&builder->recipes, builder->recipe.items,
                                        vector_bytes(&builder->recipe), &builder->last_recipe);
    if (number == builder->rows_by_recipe.count)
        vector_push(&builder->rows_by_recipe, extend_row(builder, base, node, own));
    return builder->rows_by_recipe.items[number];
}

// The steps of the foremost node on top of those of the rest.
static void add_steps(struct builder *builder, struct subset_data *data)
{
    const struct nfa *nfa = builder->nfa;
    const struct nfa_edge *own = own_step(nfa, data->node);
    bool shares = nfa->nodes.items[data->node].steps & 1 << NFA_OTHERWISE;
    uint32_t base = whole_row(builder, data->rest);
    data->row = (shares ? share_row : extend_row)(builder, base, data->node, own);
    data->byte = own ? (uint8_t)own->value : 0;
    unsigned own_class = builder->dfa->byte_class[data->byte];
    data->next = builder->rows.items[(own ? base : data->row) + own_class];
    if (!own)
        return;
    nfa_each_edge(edge, nfa, data->node)
        if (edge->step == NFA_SET ? byte_set_has(nfa_set_numbered(nfa, edge->value), data->byte)
                                  : edge->step == NFA_BYTE && edge->value == data->byte)
            data->next = subset_reach(&builder->subsets, data->next, edge->target);
    if (data->row != base && !shares)
        builder->rows.items[data->row + own_class] = data->next;
}

static uint32_t merge_marks(struct dfa *dfa, uint32_t one, uint32_t other)
{
    if (!one || !other)
        return one | other;
    struct pk_marks total = dfa->marks.items[one];
    for (size_t slot = 0; slot < PK_SLOTS; slot++)
        total.slot[slot] = MAX(total.slot[slot], dfa->marks.items[other].slot[slot]);
    total.clear |= dfa->marks.items[other].clear;
    vector_push(&dfa->marks, total);
    return (uint32_t)dfa->marks.count - 1;
}

// Its rest has been described.
static void describe_one(struct builder *builder, subset set)
{
    struct subset_data data = *data_of(builder, set), rest = *data_of(builder, data.rest);
    const struct nfa_node_data *node = &builder->nfa->nodes.items[data.node];
    data.marks = merge_marks(builder->dfa, node->marks, rest.marks);
    data.effects_ahead = builder->effects_ahead[data.node] | rest.effects_ahead;
    data.ends_component = node->ends_component || rest.ends_component;
    data.is_described = true;
    const struct nfa_edge *edge = &builder->nfa->edges.items[node->first_edge];
    if (node->steps == 1 << NFA_BYTE && !edge->next) {
        // Along a literal, as nearly all are.
        data.byte = (uint8_t)edge->value;
        data.row = whole_row(builder, data.rest);
        subset without = builder->rows.items[data.row + builder->dfa->byte_class[data.byte]];
        data.next = subset_reach(&builder->subsets, without, edge->target);
    } else if (node->steps & ~(1 << NFA_EMPTY)) {
        add_steps(builder, &data);
    } else {
        data.byte = rest.byte;
        data.next = rest.next;
        data.row = rest.row;
    }
    *data_of(builder, set) = data;
}

static void describe(struct builder *builder, subset set)
{
    for (; !data_of(builder, set)->is_described; set = data_of(builder, set)->rest)
        vector_push(&builder->undescribed, set);
    while (builder->undescribed.count)
        describe_one(builder, builder->undescribed.items[--builder->undescribed.count]);
}

static inline uint32_t state_of(struct builder *builder, subset set)
{
    if (data_of(builder, set)->prunes)
        set = subset_prune(&builder->subsets, set);
    struct subset_data *data = data_of(builder, set);
    if (!data->state && set) {
        data->state = (uint32_t)(DFA_FIRST_STATE + vector_bytes(&builder->dfa->states));
        (void)vector_extend(&builder->dfa->states, 1);
        vector_push(&builder->waiting, set);
    }
    return data->state;
}

// The cell of a state's own byte is not read, and may hold a set that no input leads to. So it is left out,
// until another state shares the row. A spelt byte is alone in its class.
static uint32_t publish_row(struct builder *builder, uint32_t row, uint8_t own_byte)
{
    struct dfa *dfa = builder->dfa;
    const subset *sets = builder->rows.items + row;
    uint32_t *place = builder->rows.items + row + dfa->class_count, *left_out = place + 1;
    uint32_t unread = own_byte ? dfa->byte_class[own_byte] + 1 : 0;
    if (!*place) {
        *place = (uint32_t)dfa->cells.count + 1;
        *left_out = unread;
        uint32_t *cells = vector_extend(&dfa->cells, dfa->class_count), state = 0;
        for (subset latest = 0, class = 0; class < dfa->class_count; class ++) {
            subset set = class + 1 == unread ? 0 : sets[class];
            state = set == latest ? state : state_of(builder, set);
            latest = set;
            cells[class] = state;
        }
    } else if (*left_out && *left_out != unread) {
        dfa->cells.items[*place - 1 + *left_out - 1] = state_of(builder, sets[*left_out - 1]);
        *left_out = 0;
    }
    return *place - 1;
}

static uint32_t add_guard(struct builder *builder, subset set)
{
    const struct subset_data *data = data_of(builder, set);
    if (!data->ends_component || !data->effects_ahead)
        return data->effects_ahead & NFA_BLOCKS ? SOME_BLOCKS : 0;
    struct subsets *subsets = &builder->subsets;
    const uint8_t *ahead = builder->effects_ahead;
    struct pk_guard guard = {.blocks = subset_select(subsets, set, ahead, NFA_BLOCKS, NFA_BLOCKS)};
    guard.openings = subset_select(subsets, set, ahead, NFA_BLOCKS | NFA_OPENS, NFA_OPENS);
    vector_push(&builder->dfa->guards, guard);
    return (uint32_t)builder->dfa->guards.count - 1;
}

static void add_state(struct builder *builder, subset set)
{
    describe(builder, set);
    uint32_t guard = add_guard(builder, set);
    // A copy, since pruning makes new sets.
    const struct subset_data data = *data_of(builder, set);
    struct pk_state state = {.marks = data.marks, .edge = guard << PK_GUARD_SHIFT | data.byte};
    state.row = publish_row(builder, data.row, data.byte);
    state.next = state_of(builder, data.next);
    builder->dfa->states.items[(data.state - DFA_FIRST_STATE) / sizeof state] = state;
}

// Of the rules from `first` on, the one with the most partial matches under way in the newest sets.
static uint16_t find_culprit(const struct builder *builder, uint16_t first)
{
    AUTO_FREE unsigned *matches = allocate((UINT16_MAX + 1) * sizeof *matches);
    uint16_t culprit = 0;
    size_t count = builder->subsets.all.count;
    for (size_t set = count - MIN(count, 1000); set < count; set++)
        subset_each(member, &builder->subsets, set)
        {
            const struct nfa_node_data *node = &builder->nfa->nodes.items[member->node];
            // A step that is not the trie's is a bare loop, as of the `**` that many rules share.
            if (builder->nfa->edges.items[node->first_edge].is_trie && node->rule >= first &&
                ++matches[node->rule] > matches[culprit])
                culprit = node->rule;
        }
    return culprit;
}

static bool is_within_limits(const struct builder *builder)
{
    const struct dfa *dfa = builder->dfa;
    size_t bytes = vector_bytes(&dfa->states) + vector_bytes(&dfa->cells) + vector_bytes(&dfa->marks) +
                   vector_bytes(&dfa->guards);
    return builder->subsets.allowance > 0 && bytes <= PK_MAX_TABLE_BYTES &&
           dfa->states.count <= SPARE_STATES + STATES_PER_NODE * builder->nfa->nodes.count;
}

static void start_sections(struct builder *builder)
{
    const struct nfa *nfa = builder->nfa;
    struct dfa *dfa = builder->dfa;
    dfa->class_count = nfa_byte_classes(nfa, dfa->byte_class);
    for (unsigned byte = 0; byte < 256; byte++)
        builder->class_byte[dfa->byte_class[byte]] = (uint8_t)byte;
    memset(vector_extend(&builder->rows, ROW_WORDS(builder)), 0, ROW_WORDS(builder) * sizeof(subset));
    // Room that is never touched costs nothing, and growing would copy.
    vector_reserve(&builder->rows, 32 * nfa->nodes.count);
    vector_reserve(&dfa->cells, 32 * nfa->nodes.count);
    vector_reserve(&dfa->states, 2 * nfa->nodes.count);
    // A node's marks keep their index.
    memcpy(vector_extend(&dfa->marks, nfa->marks.count), nfa->marks.items, vector_bytes(&nfa->marks));
    vector_push(&dfa->guards, {0});
    vector_push(&dfa->guards, {.blocks = UINT32_MAX});
    for (size_t root = 0; root < PK_ROOT_CAPACITY; root++)
        if (!nfa_is_leaf(nfa, nfa->roots[root]))
            dfa->roots[root] = state_of(builder, subset_reach(&builder->subsets, 0, nfa->roots[root]));
}

int dfa_build(const struct nfa *nfa, struct dfa *dfa, uint16_t *blamed_rule)
{
    *dfa = (struct dfa){0};
    struct builder builder = {.nfa = nfa, .dfa = dfa, .effects_ahead = nfa_effects_ahead(nfa)};
    subsets_init(&builder.subsets, nfa);
    start_sections(&builder);
    bool fits;
    while ((fits = is_within_limits(&builder)) && builder.waiting.count)
        add_state(&builder, builder.waiting.items[--builder.waiting.count]);
    if (!fits)
        *blamed_rule = find_culprit(&builder, *blamed_rule);
    subsets_free(&builder.subsets);
    free(builder.rows.items);
    intern_free(&builder.recipes);
    free(builder.recipe.items);
    free(builder.rows_by_recipe.items);
    free(builder.waiting.items);
    free(builder.undescribed.items);
    free(builder.effects_ahead);
    return fits ? 0 : -E2BIG;
}

void dfa_free(struct dfa *dfa)
{
    free(dfa->states.items);
    free(dfa->cells.items);
    free(dfa->marks.items);
    free(dfa->guards.items);
    *dfa = (struct dfa){0};
}
