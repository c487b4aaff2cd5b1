#include "report/histogram.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/text.h"
#include "event/reader.h"
#include "event/vocabulary.h"

#define BAR_WIDTH 24
#define TITLE_DENIED "Denied"
#define TITLE_FAILED "Denied or failed"
#define TITLE_AUDITED "Audit: would deny"

static const struct {
    const char *member, *key, *heading;
} axis_names[AXIS_COUNT] = {
    [AXIS_CLASS] = {"class", "byClass", "class"},
    [AXIS_RULE] = {"rule", "byRule", "rule"},
    [AXIS_PROGRAM] = {"exe", "byProgram", "program that tried"},
    [AXIS_TARGET] = {"target", "byTarget", "target"},
};

// A foreign log may hold stray bytes, or spell an escape another way.
static void add_label(struct axis *axis, const char *text, long long count)
{
    const char *end = text;
    while (*end && isascii(*end) && *end != '\\')
        end++;
    AUTO_FREE char *raw = *end ? text_unescaped(text) : NULL;
    AUTO_FREE char *label = raw ? text_escaped(raw) : NULL;
    axis_add(axis, label ? label : text, count);
}

static void tally_add(struct tally *tally, long long *total, const cJSON *record, long long count)
{
    count_add(total, count);
    count_add(&tally->charted, count);
    for (size_t which = 0; which < AXIS_COUNT; which++) {
        const char *label = json_string(record, axis_names[which].member, NULL);
        if (!label)
            label = record_is(record, "tool", NULL) ? "(tool call)" : "(unknown)";
        add_label(&tally->axes[which], label, count);
    }
}

void histogram_add(struct histogram *histogram, const cJSON *record)
{
    long long count = json_count(record, "count", 1);
    const char *verdict = json_string(record, "verdict", "");
    bool is_denied = text_equal(verdict, "deny");
    struct tally *tally = is_denied ? &histogram->denied : &histogram->audited;
    if (record_is(record, "loss", NULL))
        count_add(&histogram->lost, count);
    else if (count && text_equal(verdict, "fault"))
        tally_add(&histogram->denied, &histogram->faults, record, count);
    else if (count && !*verdict && text_equal(json_string(record, "class", ""), class_name(PK_NOT_FOUND)))
        tally_add(&histogram->denied, &histogram->not_found, record, count);
    else if (!count || (!is_denied && !text_equal(verdict, "audit")))
        return;
    else if (json_is_true(record, "quiet"))
        count_add(&histogram->quiet, count);
    else
        tally_add(tally, &tally->total, record, count);
}

static void add_axes(cJSON *json, const struct tally *tally)
{
    for (size_t which = 0; which < AXIS_COUNT; which++) {
        cJSON *counts = json_section(json, axis_names[which].key);
        AUTO_BARS struct bars bars = axis_bars(&tally->axes[which]);
        // The labels are distinct, and json_set would search all the earlier ones for each.
        vector_each(bar, &bars)
            must(cJSON_AddNumberToObject(counts, bar->label, (double)bar->count));
        if (!bars.folded)
            continue;
        cJSON *folded = json_section(json_section(json, "folded"), axis_names[which].key);
        json_set_count(folded, "count", bars.folded);
        json_set_count(folded, "mostMissed", bars.most_missed);
    }
}

cJSON *histogram_to_json(const struct histogram *histogram)
{
    cJSON *json = json_object();
    json_set_count(json, "denied", histogram->denied.total);
    json_set_count(json, "lost", histogram->lost);
    json_set_count(json, "quiet", histogram->quiet);
    json_set_count(json, "audited", histogram->audited.total);
    json_set_count(json, "faults", histogram->faults);
    json_set_count(json, "notFound", histogram->not_found);
    add_axes(json, &histogram->denied);
    add_axes(json_section(json, "audit"), &histogram->audited);
    return json;
}

void histogram_print_bar(const struct bar *bar, long long whole, enum style style)
{
    int length = MAX(1, (int)((double)bar->count / (double)whole * BAR_WIDTH + 0.5));
    printf("  %*lld ", snprintf(NULL, 0, "%lld", whole), bar->count);
    AUTO_BUFFER struct buffer blocks = {0};
    for (int drawn = 0; drawn < length; drawn++)
        buffer_add_string(&blocks, "\u2588");
    print_styled(stdout, style, "%s", buffer_text(&blocks));
    print_line(stdout, "%*s %s", BAR_WIDTH - length, "", bar->label);
}

static void print_tally(const struct tally *tally, const char *title, enum style style, size_t most_bars)
{
    for (size_t which = 0; which < AXIS_COUNT && tally->charted; which++) {
        AUTO_BARS struct bars bars = axis_bars(&tally->axes[which]);
        print_heading("%s, by %s", title, axis_names[which].heading);
        for (size_t index = 0; index < MIN(bars.count, most_bars); index++)
            histogram_print_bar(&bars.items[index], tally->charted, style);
        if (bars.count > most_bars)
            printf("  and %zu more; --all shows them\n", bars.count - most_bars);
        if (bars.folded)
            printf("  and %lld attempts on too many others to count apart; any count may be up to %lld too "
                   "low\n",
                   bars.folded, bars.most_missed);
    }
}

void histogram_print(const struct histogram *histogram, size_t most_bars)
{
    printf("%lld denied\n", histogram->denied.total);
    if (histogram->lost)
        printf("%lld more were counted, but their records were lost\n", histogram->lost);
    if (histogram->audited.total)
        printf("%lld would have been denied, but went ahead in audit mode\n", histogram->audited.total);
    if (histogram->quiet)
        printf("%lld quiet, which a profile expects, left out\n", histogram->quiet);
    if (histogram->faults)
        printf("%lld failed by an injected fault\n", histogram->faults);
    if (histogram->not_found)
        printf("%lld not found, as a harness reports\n", histogram->not_found);
    print_tally(&histogram->denied, histogram->faults || histogram->not_found ? TITLE_FAILED : TITLE_DENIED,
                STYLE_RED, most_bars);
    print_tally(&histogram->audited, TITLE_AUDITED, STYLE_YELLOW, most_bars);
}

struct row {
    const char *label;
    long long before, after;
};

typedef VECTOR(struct row) row_list;

static int compare_rows(const void *one, const void *other)
{
    const struct row *left = one, *right = other;
    long long left_size = llabs(left->after - left->before), right_size = llabs(right->after - right->before);
    if (left_size != right_size)
        return left_size > right_size ? -1 : 1;
    return strcmp(left->label, right->label);
}

// Lists the largest change first. Returns the most that folding can have missed: no change as small is
// listed.
static long long list_changes(const struct axis *before, const struct axis *after, row_list *rows)
{
    long long most_missed = MAX(before->most_missed, after->most_missed);
    for (size_t side = 0; side < 2; side++) {
        const struct intern *labels = side ? &after->labels : &before->labels;
        for (uint32_t number = 0; number < intern_count(labels); number++) {
            const char *label = intern_get(labels, number, NULL);
            struct row row = {label, axis_count(before, label), axis_count(after, label)};
            if (llabs(row.after - row.before) > most_missed && !(side && row.before))
                vector_push(rows, row);
        }
    }
    vector_sort(rows, compare_rows);
    return most_missed;
}

static void add_pair(cJSON *json, const char *key, long long before, long long after)
{
    cJSON *pair = must(cJSON_AddObjectToObject(json, key));
    json_set_count(pair, "before", before);
    json_set_count(pair, "after", after);
}

static void add_changes(cJSON *json, const struct tally *before, const struct tally *after)
{
    for (size_t which = 0; which < AXIS_COUNT; which++) {
        const char *key = axis_names[which].key;
        cJSON *changes = json_section(json, key);
        AUTO_VECTOR row_list rows = {0};
        long long most_missed = list_changes(&before->axes[which], &after->axes[which], &rows);
        vector_each(row, &rows)
            add_pair(changes, row->label, row->before, row->after);
        if (most_missed)
            json_set_count(json_section(json_section(json, "folded"), key), "mostMissed", most_missed);
    }
}

cJSON *histogram_compare_json(const struct histogram *before, const struct histogram *after)
{
    cJSON *json = json_object();
    add_pair(json, "denied", before->denied.total, after->denied.total);
    add_pair(json, "lost", before->lost, after->lost);
    add_pair(json, "quiet", before->quiet, after->quiet);
    add_pair(json, "audited", before->audited.total, after->audited.total);
    add_pair(json, "faults", before->faults, after->faults);
    add_pair(json, "notFound", before->not_found, after->not_found);
    add_changes(json, &before->denied, &after->denied);
    add_changes(json_section(json, "audit"), &before->audited, &after->audited);
    return json;
}

static void print_row(const struct row *row, int width)
{
    print_styled(stdout, row->after > row->before ? STYLE_RED : STYLE_GREEN, "  %+*lld", width + 1,
                 row->after - row->before);
    print_line(stdout, "  %*lld -> %-*lld  %s", width, row->before, width, row->after, row->label);
}

// Returns whether it printed anything.
static bool print_changes(const struct tally *before, const struct tally *after, const char *title,
                          size_t most_rows)
{
    bool has_printed = false;
    int width = snprintf(NULL, 0, "%lld", MAX(before->charted, after->charted));
    for (size_t which = 0; which < AXIS_COUNT; which++) {
        AUTO_VECTOR row_list rows = {0};
        long long most_missed = list_changes(&before->axes[which], &after->axes[which], &rows);
        if (!rows.count && !most_missed)
            continue;
        has_printed = true;
        print_heading("%s, by %s", title, axis_names[which].heading);
        for (size_t index = 0; index < MIN(rows.count, most_rows); index++)
            print_row(&rows.items[index], width);
        if (rows.count > most_rows)
            printf("  and %zu more; --all shows them\n", rows.count - most_rows);
        if (most_missed)
            printf(
                "  too many to count apart: a count may be up to %lld too low, and no smaller change shows\n",
                most_missed);
    }
    return has_printed;
}

// Prints nothing if neither run has any.
static void print_total(long long before, long long after, const char *what)
{
    if (before || after)
        printf("%lld -> %lld %s (%+lld)\n", before, after, what, after - before);
}

void histogram_compare_print(const struct histogram *before, const struct histogram *after, size_t most_rows)
{
    printf("%lld -> %lld denied (%+lld)\n", before->denied.total, after->denied.total,
           after->denied.total - before->denied.total);
    print_total(before->lost, after->lost, "more were counted, but their records were lost");
    print_total(before->audited.total, after->audited.total, "would have been denied, in audit mode");
    print_total(before->quiet, after->quiet, "quiet, left out");
    print_total(before->faults, after->faults, "failed by an injected fault");
    print_total(before->not_found, after->not_found, "not found, as a harness reports");
    bool has_failures = before->faults || after->faults || before->not_found || after->not_found;
    bool differs =
        print_changes(&before->denied, &after->denied, has_failures ? TITLE_FAILED : TITLE_DENIED, most_rows);
    if (!print_changes(&before->audited, &after->audited, TITLE_AUDITED, most_rows) && !differs)
        puts("no class, rule, program or target differs");
}

void histogram_free(struct histogram *histogram)
{
    for (size_t which = 0; which < AXIS_COUNT; which++) {
        axis_free(&histogram->denied.axes[which]);
        axis_free(&histogram->audited.axes[which]);
    }
    *histogram = (struct histogram){0};
}
