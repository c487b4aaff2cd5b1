// Keeps a store within its memory, by replacing older rows with sums.
#include <string.h>
#include <sys/param.h>

#include "web/store.h"

#define KIND_COUNT (MARK_COUNT + OUTCOME_COUNT)

// How many sandboxes, hosts, classes, rules, programs and targets keep their names. The last line always
// fits.
static const uint32_t levels[][KEY_FIELD_COUNT] = {
    {2000, 2000, 64, 1000, 1000, 1000},
    {2000, 2000, 64, 100, 100, 100},
    {2000, 2000, 64, 100, 100, 10},
    {2000, 2000, 64, 100, 100, 0},
    {2000, 2000, 64, 100, 0, 0},
    {2000, 2000, 64, 0, 0, 0},
    {100, 100, 64, 0, 0, 0},
    {0, 1, 16, 0, 0, 0},
};

struct fold {
    const struct store *store;
    bool *is_kept;                    // By row.
    uint32_t *ranks[KEY_FIELD_COUNT]; // By label: 1 for the commonest, 0 for the rare.
    struct store result;
};

static size_t group_of(const struct row *row)
{
    return (size_t)row->labels[FIELD_SANDBOX] * KIND_COUNT +
           (row->mark ? row->mark : MARK_COUNT + row->outcome);
}

// As if it shared no text with another.
static size_t cost_of(const struct store *store, const struct row *row)
{
    size_t cost = sizeof *row;
    for (enum field field = 0; field < FIELD_COUNT; field++)
        cost += store->labels[field].entries.items[row->labels[field]].length;
    return cost;
}

// The largest share with which the groups fit, when none takes more than it needs.
static size_t fair_share(const size_t *needs, size_t count, size_t bytes)
{
    size_t low = 1, high = bytes;
    while (low < high) {
        size_t share = (low + high + 1) / 2, total = 0;
        for (size_t group = 0; group < count; group++)
            total += MIN(needs[group], share);
        if (total <= bytes)
            low = share;
        else
            high = share - 1;
    }
    return low;
}

static void choose_kept(struct fold *fold, size_t bytes)
{
    const struct store *store = fold->store;
    size_t count = (size_t)intern_count(&store->labels[FIELD_SANDBOX]) * KIND_COUNT;
    AUTO_FREE size_t *used = allocate(count * sizeof *used);
    vector_each(row, &store->rows)
        used[group_of(row)] += row->is_sum ? 0 : cost_of(store, row);
    // Each group ends with the row that passes its share, so the shares leave some room.
    size_t share = fair_share(used, count, bytes / 4 * 3), total = 0;
    memset(used, 0, count * sizeof *used);
    for (size_t index = store->rows.count; index-- && total < bytes;) {
        const struct row *row = &store->rows.items[index];
        if (row->is_sum || used[group_of(row)] >= share)
            continue;
        fold->is_kept[index] = true;
        used[group_of(row)] += cost_of(store, row);
        total += cost_of(store, row);
    }
}

static void rank_labels(struct fold *fold, enum field field)
{
    size_t count = intern_count(&fold->store->labels[field]);
    AUTO_FREE double *weights = allocate(count * sizeof *weights);
    AUTO_FREE uint32_t *top = allocate(levels[0][field] * sizeof *top);
    vector_each(row, &fold->store->rows)
        weights[row->labels[field]] += row_is_failure(row) || field <= FIELD_HOST ? row->count : 0;
    fold->ranks[field] = allocate(count * sizeof(uint32_t));
    for (size_t place = store_heaviest(fold->store, field, weights, top, levels[0][field]); place; place--)
        fold->ranks[field][top[place - 1]] = (uint32_t)place;
}

// Fills the result's rows with sums, which still have the old store's numbers. Fails past `most` of them.
static bool try_sums(struct fold *fold, const uint32_t *level, size_t most)
{
    const struct row *rows = fold->store->rows.items;
    size_t count = fold->store->rows.count;
    int64_t width = bucket_width_us(rows[0].time_us, rows[count - 1].time_us);
    fold->result.sum_width_us = width;
    AUTO_INTERN struct intern keys = {0};
    fold->result.rows.count = 0;
    for (size_t index = 0; index < count && fold->result.rows.count <= most; index++) {
        const struct row *row = &rows[index];
        if (fold->is_kept[index])
            continue;
        struct row sum = {.time_us = row->time_us, .outcome = row->outcome, .is_sum = true};
        sum.mark = row->mark == MARK_TRIPWIRE ? MARK_TRIPWIRE : MARK_NONE;
        uint32_t key[KEY_FIELD_COUNT + 2] = {[KEY_FIELD_COUNT] = sum.outcome * MARK_COUNT + sum.mark,
                                             (uint32_t)(row->time_us / width)};
        for (enum field field = 0; field < KEY_FIELD_COUNT; field++) {
            uint32_t rank = fold->ranks[field][row->labels[field]];
            bool is_named = rank && rank <= level[field] && (row_is_failure(row) || field <= FIELD_HOST);
            key[field] = sum.labels[field] = is_named ? row->labels[field] : LABEL_FORGOTTEN;
        }
        uint32_t number = intern_add(&keys, key, sizeof key);
        if (number == fold->result.rows.count)
            vector_push(&fold->result.rows, sum);
        fold->result.rows.items[number].count += row->count;
    }
    return fold->result.rows.count <= most;
}

void store_fold(struct store *store, size_t bytes)
{
    store_sort(store);
    AUTO_FREE bool *is_kept = allocate(store->rows.count + 1);
    struct fold fold = {.store = store, .is_kept = is_kept};
    struct store *result = &fold.result;
    store_init(result);
    choose_kept(&fold, bytes);
    for (enum field field = 0; field < KEY_FIELD_COUNT; field++)
        rank_labels(&fold, field);
    size_t level = 0;
    while (!try_sums(&fold, levels[level],
                     level + 1 < ARRAY_LENGTH(levels) ? bytes / 4 / sizeof(struct row) : SIZE_MAX))
        level++;

    result->summed = result->records = store->records;
    for (size_t index = 0; index < store->rows.count; index++) {
        if (is_kept[index])
            vector_push(&result->rows, store->rows.items[index]);
        result->summed -= is_kept[index];
    }
    vector_each(row, &result->rows)
        for (enum field field = 0; field < FIELD_COUNT; field++)
            row->labels[field] = store_number(result, field, store_label(store, field, row->labels[field]));
    for (enum field field = 0; field < KEY_FIELD_COUNT; field++)
        free(fold.ranks[field]);
    store_free(store);
    *store = *result;
}
