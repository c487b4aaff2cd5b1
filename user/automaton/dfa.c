#include "automaton/dfa.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

// Plain rules need a state for each node. These leave wildcards room and still refuse quickly.
#define SPARE_STATES 150000
#define STATES_PER_NODE 32
#define MAX_WORK 300000000ULL
#define MAX_ROW_BYTES (PK_MAX_TABLE_BYTES / 2)
#define MAX_STATES (PK_MAX_TABLE_BYTES / 3 / sizeof(struct pk_state))

typedef VECTOR(nfa_node) node_list;

struct builder {
    const struct nfa *nfa;
    struct dfa *dfa;
    struct intern members;    // Each state's sorted nodes.
    struct intern guard_sets; // Sets of nodes that lead to a block, or to an opening.
    uint8_t *effects_ahead;   // By node.
    uint32_t *seen_in;        // By node: the last `round` to add it.
    uint32_t round;
    uint64_t work;
    uint8_t class_byte[256];
    uint64_t class_sets[256]; // Bit for each of the first 64 sets that holds the class.
    node_list current, next;
};

static const struct byte_set *set_of(const struct nfa *nfa, uint32_t number)
{
    return intern_get(&nfa->sets, number, NULL);
}

// Bytes that no step tells apart share a class, and so a column in every row.
static void find_classes(struct builder *builder)
{
    const struct nfa *nfa = builder->nfa;
    struct byte_set spelt = {0};
    vector_each(edge, &nfa->edges)
        if (edge->step == NFA_BYTE)
            byte_set_add(&spelt, edge->value, edge->value);

    AUTO_INTERN struct intern classes = {0};
    AUTO_BUFFER struct buffer signature = {0};
    for (unsigned byte = 0; byte < 256; byte++) {
        uint64_t sets = 0;
        buffer_truncate(&signature, 0);
        buffer_add(&signature, &(unsigned){byte_set_has(&spelt, byte) ? byte + 1 : 0}, sizeof(unsigned));
        for (uint32_t set = 0; set < intern_count(&nfa->sets); set++) {
            bool has = byte_set_has(set_of(nfa, set), byte);
            buffer_add_byte(&signature, (char)has);
            sets |= set < 64 ? (uint64_t)has << set : 0;
        }
        uint32_t class = intern_add(&classes, signature.bytes, signature.length);
        builder->dfa->byte_class[byte] = (uint8_t) class;
        builder->class_byte[class] = (uint8_t)byte;
        builder->class_sets[class] = sets;
    }
    builder->dfa->class_count = intern_count(&classes);
}

static void find_effects_ahead(struct builder *builder)
{
    const struct nfa *nfa = builder->nfa;
    for (bool changed = true; changed;) {
        changed = false;
        for (nfa_node node = (nfa_node)nfa->nodes.count - 1; node > 0; node--) {
            uint8_t ahead = 0;
            nfa_each_edge(edge, nfa, node)
                ahead |= builder->effects_ahead[edge->target] | nfa->nodes.items[edge->target].effects;
            changed |= ahead != builder->effects_ahead[node];
            builder->effects_ahead[node] = ahead;
        }
    }
}

static void reach(struct builder *builder, nfa_node node)
{
    if (builder->seen_in[node] != builder->round) {
        builder->seen_in[node] = builder->round;
        vector_push(&builder->next, node);
    }
}

static int compare_nodes(const void *one, const void *other)
{
    nfa_node left = *(const nfa_node *)one, right = *(const nfa_node *)other;
    return (left > right) - (left < right);
}

// The state for the nodes reached so far and all they lead to without input.
static uint32_t settle(struct builder *builder)
{
    node_list *next = &builder->next;
    for (size_t index = 0; index < next->count; index++)
        nfa_each_edge(edge, builder->nfa, next->items[index]) {
            builder->work++;
            if (edge->step == NFA_EMPTY)
                reach(builder, edge->target);
        }

    uint32_t state = 0;
    if (next->count) {
        qsort(next->items, next->count, sizeof(nfa_node), compare_nodes);
        state = intern_add(&builder->members, next->items, next->count * sizeof(nfa_node));
    }
    builder->work += 8 * next->count;
    next->count = 0;
    builder->round++;
    return state;
}

// Where `byte` leads. With `spelt` false, where it would lead if no rule spelt it out here.
static uint32_t follow(struct builder *builder, unsigned byte, bool spelt)
{
    vector_each(node, &builder->current) {
        nfa_node otherwise = 0;
        bool has_own_step = false;
        nfa_each_edge(edge, builder->nfa, *node) {
            builder->work++;
            bool exact = spelt && edge->step == NFA_BYTE && edge->value == byte;
            has_own_step |= exact;
            if (exact || (edge->step == NFA_SET && byte_set_has(set_of(builder->nfa, edge->value), byte)))
                reach(builder, edge->target);
            else if (edge->step == NFA_OTHERWISE)
                otherwise = edge->target;
        }
        if (otherwise && !has_own_step)
            reach(builder, otherwise);
    }
    return settle(builder);
}

// Classes that are in the same sets, of those in use here, go the same way unless a rule spells them.
struct defaults {
    uint64_t sets_in_use;
    bool can_share;
    unsigned count;
    uint64_t signature[256];
    uint32_t state[256];
};

static uint32_t follow_default(struct builder *builder, struct defaults *defaults, unsigned class)
{
    uint64_t signature = defaults->can_share ? builder->class_sets[class] & defaults->sets_in_use : class;
    for (unsigned index = 0; index < defaults->count; index++)
        if (defaults->signature[index] == signature)
            return defaults->state[index];
    defaults->signature[defaults->count] = signature;
    return defaults->state[defaults->count++] = follow(builder, builder->class_byte[class], false);
}

static void add_transitions(struct builder *builder, struct dfa_state *state)
{
    struct dfa *dfa = builder->dfa;
    struct defaults defaults;
    defaults.sets_in_use = defaults.count = 0;
    defaults.can_share = true;
    struct byte_set spelt = {0};
    vector_each(node, &builder->current)
        nfa_each_edge(edge, builder->nfa, *node) {
            if (edge->step == NFA_BYTE)
                byte_set_add(&spelt, edge->value, edge->value);
            else if (edge->step == NFA_SET && edge->value < 64)
                defaults.sets_in_use |= 1ULL << edge->value;
            else if (edge->step == NFA_SET)
                defaults.can_share = false;
        }

    // The step to the newest state is the one least likely to be shared, so it stays out of the row.
    uint32_t row[256];
    bool has_own_edge = false;
    for (unsigned class = 0; class < dfa->class_count; class ++) {
        uint8_t byte = builder->class_byte[class];
        bool is_spelt = byte_set_has(&spelt, byte);
        row[class] = is_spelt ? follow(builder, byte, true) : follow_default(builder, &defaults, class);
        if (is_spelt && (!has_own_edge || row[class] > state->next)) {
            has_own_edge = true;
            state->byte = byte;
            state->next = row[class];
        }
    }
    unsigned own_class = dfa->byte_class[state->byte];
    if (has_own_edge)
        row[own_class] = follow_default(builder, &defaults, own_class);
    else
        state->next = row[own_class];
    state->row = intern_add(&dfa->rows, row, dfa->class_count * sizeof *row);
}

static uint32_t add_marks(struct builder *builder)
{
    struct pk_marks total = {0};
    bool has_marks = false;
    vector_each(node, &builder->current) {
        uint32_t index = builder->nfa->nodes.items[*node].marks;
        const struct pk_marks *marks = &builder->nfa->marks.items[index];
        for (size_t slot = 0; index && slot < PK_SLOTS; slot++)
            total.slot[slot] = MAX(total.slot[slot], marks->slot[slot]);
        total.clear |= marks->clear;
        has_marks |= index != 0;
    }
    return has_marks ? intern_add(&builder->dfa->marks, &total, sizeof total) : 0;
}

static uint32_t number_nodes_leading_to(struct builder *builder, uint8_t effects, uint8_t of_effects)
{
    node_list *chosen = &builder->next;
    vector_each(node, &builder->current)
        if ((builder->effects_ahead[*node] & of_effects) == effects)
            vector_push(chosen, *node);
    size_t bytes = chosen->count * sizeof(nfa_node);
    chosen->count = 0;
    return bytes ? 1 + intern_add(&builder->guard_sets, chosen->items, bytes) : 0;
}

// Guards are only compared at the end of a path component. Elsewhere it is enough to know there is one.
static uint32_t add_guard(struct builder *builder)
{
    struct pk_guard guard = {0};
    bool ends_component = false;
    vector_each(node, &builder->current) {
        ends_component |= builder->nfa->nodes.items[*node].ends_component;
        guard.blocks |= builder->effects_ahead[*node] & NFA_BLOCKS;
    }
    if (ends_component) {
        guard.blocks = number_nodes_leading_to(builder, NFA_BLOCKS, NFA_BLOCKS);
        guard.openings = number_nodes_leading_to(builder, NFA_OPENS, NFA_BLOCKS | NFA_OPENS);
    }
    return intern_add(&builder->dfa->guards, &guard, sizeof guard);
}

// Of the rules from `first` on, the one with the most partial matches under way in the newest states.
static uint16_t find_culprit(const struct builder *builder, uint16_t first)
{
    AUTO_FREE unsigned *matches = allocate((UINT16_MAX + 1) * sizeof *matches);
    uint16_t culprit = 0;
    uint32_t count = intern_count(&builder->members);
    for (uint32_t state = count - MIN(count - 1, 1000); state < count; state++) {
        size_t bytes;
        const nfa_node *nodes = intern_get(&builder->members, state, &bytes);
        for (size_t index = 0; index < bytes / sizeof *nodes; index++) {
            const struct nfa_node_data *node = &builder->nfa->nodes.items[nodes[index]];
            // A step that is not the trie's is a bare loop, as of the `**` that many rules share.
            if (builder->nfa->edges.items[node->first_edge].is_trie && node->rule >= first &&
                ++matches[node->rule] > matches[culprit])
                culprit = node->rule;
        }
    }
    return culprit;
}

static int build_states(struct builder *builder, uint16_t *blamed_rule)
{
    struct dfa *dfa = builder->dfa;
    size_t limit = MIN(MAX_STATES, SPARE_STATES + STATES_PER_NODE * builder->nfa->nodes.count);
    intern_add(&builder->members, "", 0);
    intern_add(&dfa->marks, &(struct pk_marks){0}, sizeof(struct pk_marks));
    intern_add(&dfa->guards, &(struct pk_guard){0}, sizeof(struct pk_guard));
    for (size_t root = 0; root < PK_ROOT_CAPACITY; root++) {
        if (!nfa_is_leaf(builder->nfa, builder->nfa->roots[root]))
            reach(builder, builder->nfa->roots[root]);
        dfa->roots[root] = settle(builder);
    }

    for (uint32_t number = 0; number < intern_count(&builder->members); number++) {
        if (intern_count(&builder->members) > limit || builder->work > MAX_WORK ||
            dfa->rows.bytes.length > MAX_ROW_BYTES) {
            *blamed_rule = find_culprit(builder, *blamed_rule);
            return -E2BIG;
        }
        size_t bytes;
        const nfa_node *nodes = intern_get(&builder->members, number, &bytes);
        builder->current.count = 0;
        for (size_t index = 0; index < bytes / sizeof *nodes; index++)
            vector_push(&builder->current, nodes[index]);
        struct dfa_state state = {.marks = add_marks(builder)};
        state.guard = add_guard(builder);
        add_transitions(builder, &state);
        vector_push(&dfa->states, state);
    }
    return 0;
}

int dfa_build(const struct nfa *nfa, struct dfa *dfa, uint16_t *blamed_rule)
{
    *dfa = (struct dfa){0};
    AUTO_FREE uint8_t *effects_ahead = allocate(nfa->nodes.count);
    AUTO_FREE uint32_t *seen_in = allocate(nfa->nodes.count * sizeof *seen_in);
    struct builder builder = {
        .nfa = nfa, .dfa = dfa, .effects_ahead = effects_ahead, .seen_in = seen_in, .round = 1};
    find_classes(&builder);
    find_effects_ahead(&builder);
    int result = build_states(&builder, blamed_rule);
    intern_free(&builder.members);
    intern_free(&builder.guard_sets);
    free(builder.current.items);
    free(builder.next.items);
    return result;
}

void dfa_free(struct dfa *dfa)
{
    free(dfa->states.items);
    intern_free(&dfa->rows);
    intern_free(&dfa->marks);
    intern_free(&dfa->guards);
    *dfa = (struct dfa){0};
}
