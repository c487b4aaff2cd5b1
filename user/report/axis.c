#include "report/axis.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#define MAX_LABELS 32768
#define MAX_LABEL_BYTES (2 << 20)
// After folding, it is arbitrary which rare labels remain, so only the most frequent are shown.
#define BARS_OF_A_FOLDED_AXIS 1000

void count_add(long long *sum, long long count)
{
    *sum += MIN(count, LLONG_MAX - *sum);
}

static long long at_most(struct label_count count)
{
    count_add(&count.seen, count.missed);
    return count.seen;
}

static int compare_counts(const void *one, const void *other)
{
    long long left = *(const long long *)one, right = *(const long long *)other;
    return (left > right) - (left < right);
}

static long long median(const struct axis *axis)
{
    AUTO_FREE long long *counts = allocate(axis->counts.count * sizeof *counts);
    for (size_t number = 0; number < axis->counts.count; number++)
        counts[number] = at_most(axis->counts.items[number]);
    qsort(counts, axis->counts.count, sizeof *counts, compare_counts);
    return counts[(axis->counts.count - 1) / 2];
}

static void fold_rarer_half(struct axis *axis)
{
    axis->most_missed = median(axis);
    struct intern kept = {0};
    for (uint32_t number = 0; number < axis->counts.count; number++) {
        struct label_count count = axis->counts.items[number];
        size_t length;
        const char *label = intern_get(&axis->labels, number, &length);
        if (at_most(count) > axis->most_missed)
            axis->counts.items[intern_add(&kept, label, length)] = count;
        else
            count_add(&axis->folded, count.seen);
    }
    intern_free(&axis->labels);
    axis->labels = kept;
    axis->counts.count = intern_count(&kept);
}

void axis_add(struct axis *axis, const char *label, long long count)
{
    uint32_t number = intern_add(&axis->labels, label, strlen(label) + 1);
    if (number == axis->counts.count)
        vector_push(&axis->counts, {.missed = axis->most_missed});
    count_add(&axis->counts.items[number].seen, count);
    while (axis->counts.count > MAX_LABELS || axis->labels.bytes.length > MAX_LABEL_BYTES)
        fold_rarer_half(axis);
}

long long axis_count(const struct axis *axis, const char *label)
{
    uint32_t number;
    return intern_find(&axis->labels, label, strlen(label) + 1, &number) ? axis->counts.items[number].seen
                                                                         : 0;
}

static int compare_bars(const void *one, const void *other)
{
    const struct bar *left = one, *right = other;
    if (left->count != right->count)
        return left->count > right->count ? -1 : 1;
    return strcmp(left->label, right->label);
}

struct bars axis_bars(const struct axis *axis)
{
    struct bars bars = {allocate((axis->counts.count + 1) * sizeof *bars.items), axis->counts.count,
                        axis->folded, axis->most_missed};
    for (uint32_t number = 0; number < bars.count; number++)
        bars.items[number] =
            (struct bar){intern_get(&axis->labels, number, NULL), axis->counts.items[number].seen};
    qsort(bars.items, bars.count, sizeof *bars.items, compare_bars);
    while (axis->folded && bars.count > BARS_OF_A_FOLDED_AXIS) {
        const struct bar *last = &bars.items[--bars.count];
        long long most = at_most((struct label_count){last->count, axis->most_missed});
        count_add(&bars.folded, last->count);
        bars.most_missed = MAX(bars.most_missed, most);
    }
    return bars;
}

void axis_free(struct axis *axis)
{
    intern_free(&axis->labels);
    free(axis->counts.items);
    *axis = (struct axis){0};
}
