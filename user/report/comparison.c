#include "report/comparison.h"

#include <sys/param.h>

#include "base/terminal.h"

struct row {
    const char *label;
    long long before, after;
};

struct rows {
    VECTOR(struct row) changed; // The largest change first.
    long long most_missed;
};

static void rows_free(struct rows *rows)
{
    free(rows->changed.items);
}

static int compare_rows(const void *one, const void *other)
{
    const struct row *left = one, *right = other;
    long long left_size = llabs(left->after - left->before), right_size = llabs(right->after - right->before);
    if (left_size != right_size)
        return left_size > right_size ? -1 : 1;
    return strcmp(left->label, right->label);
}

// A change small enough to be an error from folding is left out.
static struct rows rows_of(const struct axis *before, const struct axis *after)
{
    struct rows rows = {.most_missed = MAX(before->most_missed, after->most_missed)};
    for (size_t side = 0; side < 2; side++) {
        const struct intern *labels = side ? &after->labels : &before->labels;
        for (uint32_t number = 0; number < intern_count(labels); number++) {
            const char *label = intern_get(labels, number, NULL);
            struct row row = {label, axis_count(before, label), axis_count(after, label)};
            if (llabs(row.after - row.before) > rows.most_missed && !(side && row.before))
                vector_push(&rows.changed, row);
        }
    }
    vector_sort(&rows.changed, compare_rows);
    return rows;
}

static void add_pair(cJSON *json, const char *key, long long before, long long after)
{
    cJSON *pair = must(cJSON_AddObjectToObject(json, key));
    json_set_count(pair, "before", before);
    json_set_count(pair, "after", after);
}

static void add_axes(cJSON *json, const struct tally *before, const struct tally *after)
{
    for (size_t which = 0; which < AXIS_COUNT; which++) {
        const char *key = axis_names[which].key;
        cJSON *changes = json_section(json, key);
        CLEANUP(rows_free) struct rows rows = rows_of(&before->axes[which], &after->axes[which]);
        vector_each(row, &rows.changed)
            add_pair(changes, row->label, row->before, row->after);
        if (rows.most_missed)
            json_set_count(json_section(json_section(json, "folded"), key), "mostMissed", rows.most_missed);
    }
}

cJSON *comparison_to_json(const struct histogram *before, const struct histogram *after)
{
    cJSON *json = json_object();
    add_pair(json, "denied", before->denied.total, after->denied.total);
    add_pair(json, "lost", before->lost, after->lost);
    add_pair(json, "quiet", before->quiet, after->quiet);
    add_pair(json, "audited", before->audited.total, after->audited.total);
    add_pair(json, "faults", before->faults, after->faults);
    add_pair(json, "notFound", before->not_found, after->not_found);
    add_axes(json, &before->denied, &after->denied);
    add_axes(json_section(json, "audit"), &before->audited, &after->audited);
    return json;
}

static void print_row(const struct row *row, int width)
{
    print_styled(stdout, row->after > row->before ? STYLE_RED : STYLE_GREEN, "  %+*lld", width + 1,
                 row->after - row->before);
    print_line(stdout, "  %*lld -> %-*lld  %s", width, row->before, width, row->after, row->label);
}

// Returns whether it printed anything.
static bool print_tallies(const struct tally *before, const struct tally *after, const char *title,
                          size_t most_rows)
{
    bool has_printed = false;
    int width = snprintf(NULL, 0, "%lld", MAX(before->charted, after->charted));
    for (size_t which = 0; which < AXIS_COUNT; which++) {
        CLEANUP(rows_free) struct rows rows = rows_of(&before->axes[which], &after->axes[which]);
        if (!rows.changed.count && !rows.most_missed)
            continue;
        has_printed = true;
        histogram_print_heading(title, which);
        for (size_t index = 0; index < MIN(rows.changed.count, most_rows); index++)
            print_row(&rows.changed.items[index], width);
        if (rows.changed.count > most_rows)
            printf("  and %zu more; --all shows them\n", rows.changed.count - most_rows);
        if (rows.most_missed)
            printf(
                "  too many to count apart: a count may be up to %lld too low, and no smaller change shows\n",
                rows.most_missed);
    }
    return has_printed;
}

static void print_total(long long before, long long after, const char *what)
{
    printf("%lld -> %lld %s (%+lld)\n", before, after, what, after - before);
}

void comparison_print(const struct histogram *before, const struct histogram *after, size_t most_rows)
{
    print_total(before->denied.total, after->denied.total, "denied");
    if (before->lost || after->lost)
        print_total(before->lost, after->lost, "more were counted, but their records were lost");
    if (before->audited.total || after->audited.total)
        print_total(before->audited.total, after->audited.total, "would have been denied, in audit mode");
    if (before->quiet || after->quiet)
        print_total(before->quiet, after->quiet, "quiet, left out");
    bool has_faults = before->faults || after->faults, has_missing = before->not_found || after->not_found;
    if (has_faults)
        print_total(before->faults, after->faults, "failed by an injected fault");
    if (has_missing)
        print_total(before->not_found, after->not_found, "not found, as a harness reports");
    bool differs = print_tallies(&before->denied, &after->denied,
                                 has_faults || has_missing ? TITLE_FAILED : TITLE_DENIED, most_rows);
    if (!print_tallies(&before->audited, &after->audited, TITLE_AUDITED, most_rows) && !differs)
        puts("no class, rule, program or target differs");
}
