#include "automaton/subsets.h"

#include <sys/param.h>

// The allowance grows with the rules, so that a few that multiply are refused as quickly as they are read.
#define SPARE_STEPS 30000000
#define STEPS_PER_NODE 900
#define MOST_STEPS 120000000
// A new set costs memory as well as time.
#define COST_OF_A_SET 16
#define NEIGHBOURS 8

// The tag spares nearly every look at a set that is not the one.
struct bucket {
    subset set : 24;
    uint32_t tag : 8;
};

_Static_assert(MOST_STEPS / COST_OF_A_SET < 1 << 23, "a bucket could not hold every set's number");

void subsets_init(struct subsets *subsets, const struct nfa *nfa)
{
    *subsets = (struct subsets){
        .nfa = nfa,
        .first_with = allocate(nfa->nodes.count * sizeof(subset)),
        .allowance = MIN(MOST_STEPS, SPARE_STEPS + STEPS_PER_NODE * (int64_t)nfa->nodes.count)};
    vector_reserve(&subsets->all, 2 * nfa->nodes.count);
    vector_push(&subsets->all, {.is_described = true});
}

void subsets_free(struct subsets *subsets)
{
    free(subsets->all.items);
    free(subsets->first_with);
    free(subsets->buckets);
    free(subsets->passed.items);
    free(subsets->pending.items);
}

// The bucket that holds the set, or the empty one where it belongs, which is given its tag.
static struct bucket *find_bucket(const struct subsets *subsets, nfa_node node, subset rest)
{
    // Neighbouring nodes get neighbouring buckets, as a literal's are looked up one after another.
    uint64_t hash = (rest * (1ULL << 32) | node / NEIGHBOURS) * 0x9e3779b97f4a7c15ULL;
    uint8_t tag = (uint8_t)((hash >> 28) + node);
    for (size_t at = (hash >> 36) + node % NEIGHBOURS;; at += NEIGHBOURS + 1) {
        struct bucket *bucket = &subsets->buckets[at & (subsets->bucket_count - 1)];
        const struct subset_data *held = &subsets->all.items[bucket->set];
        if (!bucket->set)
            bucket->tag = tag;
        if (!bucket->set || (bucket->tag == tag && held->node == node && held->rest == rest))
            return bucket;
    }
}

static void grow_buckets(struct subsets *subsets)
{
    free(subsets->buckets);
    do
        subsets->bucket_count = subsets->bucket_count ? 4 * subsets->bucket_count : 1024;
    while (subsets->bucket_count < subsets->nfa->nodes.count);
    subsets->buckets = allocate(subsets->bucket_count * sizeof *subsets->buckets);
    for (subset set = 1; set < subsets->all.count; set++) {
        const struct subset_data *data = &subsets->all.items[set];
        if (subsets->first_with[data->node] != set)
            find_bucket(subsets, data->node, data->rest)->set = set;
    }
}

static inline subset add_set(struct subsets *subsets, nfa_node node, subset rest)
{
    uint8_t prunes = subsets->nfa->nodes.items[node].prunes | subsets->all.items[rest].prunes;
    *vector_extend(&subsets->all, 1) = (struct subset_data){.node = node, .rest = rest, .prunes = prunes};
    subsets->allowance -= COST_OF_A_SET;
    return (subset)subsets->all.count - 1;
}

// `node` comes before all of `rest`.
static inline subset put_in_front(struct subsets *subsets, nfa_node node, subset rest)
{
    subset *first = &subsets->first_with[node];
    if (!*first)
        return *first = add_set(subsets, node, rest);
    if (subsets->all.items[*first].rest == rest)
        return *first;
    if (2 * subsets->hashed >= subsets->bucket_count)
        grow_buckets(subsets);
    struct bucket *bucket = find_bucket(subsets, node, rest);
    if (!bucket->set) {
        bucket->set = add_set(subsets, node, rest);
        subsets->hashed++;
    }
    return bucket->set;
}

static subset put_back_passed(struct subsets *subsets, subset set)
{
    while (subsets->passed.count)
        set = put_in_front(subsets, subsets->passed.items[--subsets->passed.count], set);
    return set;
}

// Among equals the newer comes first, as the baseline's wildcards are the oldest and the most shared.
static uint64_t rank_of(const struct subsets *subsets, nfa_node node)
{
    return (uint64_t)subsets->nfa->nodes.items[node].depth << 32 | node;
}

static subset insert(struct subsets *subsets, subset set, nfa_node node)
{
    uint64_t rank = rank_of(subsets, node);
    const struct subset_data *all = subsets->all.items;
    subset rest = set;
    for (; rank_of(subsets, all[rest].node) > rank; rest = all[rest].rest)
        vector_push(&subsets->passed, all[rest].node);
    subsets->allowance -= 1 + 2 * (int64_t)subsets->passed.count;
    if (all[rest].node != node)
        return put_back_passed(subsets, put_in_front(subsets, node, rest));
    subsets->passed.count = 0;
    return set;
}

subset subset_reach(struct subsets *subsets, subset set, nfa_node node)
{
    const struct nfa *nfa = subsets->nfa;
    // Along a literal, a node nearly always goes in front and brings no other.
    if (subsets->allowance > 0 && !(nfa->nodes.items[node].steps & 1 << NFA_EMPTY) &&
        rank_of(subsets, subsets->all.items[set].node) < rank_of(subsets, node)) {
        subsets->allowance--;
        return put_in_front(subsets, node, set);
    }
    for (; subsets->allowance > 0; node = subsets->pending.items[--subsets->pending.count]) {
        subset before = set;
        set = insert(subsets, set, node);
        if (set != before && (nfa->nodes.items[node].steps & 1 << NFA_EMPTY))
            nfa_each_edge(edge, nfa, node) {
                subsets->allowance--;
                if (edge->step == NFA_EMPTY)
                    vector_push(&subsets->pending, edge->target);
            }
        if (!subsets->pending.count)
            break;
    }
    return set;
}

subset subset_select(struct subsets *subsets, subset set, const uint8_t *effects, uint8_t mask,
                     uint8_t wanted)
{
    subset_each(member, subsets, set)
    {
        subsets->allowance--;
        if ((effects[member->node] & mask) == wanted)
            vector_push(&subsets->passed, member->node);
    }
    return put_back_passed(subsets, 0);
}

subset subset_prune(struct subsets *subsets, subset set)
{
    uint8_t groups = subsets->all.items[set].prunes;
    subset_each(member, subsets, set)
    {
        subsets->allowance--;
        if (!(subsets->nfa->nodes.items[member->node].group & groups))
            vector_push(&subsets->passed, member->node);
    }
    return put_back_passed(subsets, 0);
}
