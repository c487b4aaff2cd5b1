#include "analysis/histogram.h"

#include <limits.h>
#include <sys/param.h>

#include "base/terminal.h"
#include "base/text.h"
#include "log/reader.h"

#define BAR_WIDTH 24

static const struct {
    const char *member, *key, *heading;
} axis_names[AXIS_COUNT] = {
    [AXIS_CLASS] = {"class", "byClass", "class"},
    [AXIS_RULE] = {"rule", "byRule", "rule"},
    [AXIS_PROGRAM] = {"exe", "byProgram", "program that tried"},
    [AXIS_TARGET] = {"target", "byTarget", "target"},
};

struct bar {
    const char *label;
    long long count;
};

static void add_count(long long *sum, long long count)
{
    *sum += MIN(count, LLONG_MAX - *sum);
}

static void tally_add(struct tally *tally, const cJSON *record, long long count)
{
    add_count(&tally->total, count);
    for (size_t which = 0; which < AXIS_COUNT; which++) {
        struct axis *axis = &tally->axes[which];
        AUTO_FREE char *raw = json_raw_string(record, axis_names[which].member);
        AUTO_FREE char *label = text_escaped(raw ? raw : "(unknown)");
        uint32_t number = intern_add(&axis->labels, label, strlen(label) + 1);
        if (number == axis->counts.count)
            vector_push(&axis->counts, 0);
        add_count(&axis->counts.items[number], count);
    }
}

void histogram_add(struct histogram *histogram, const cJSON *record)
{
    long long count = json_count(record, "count", 1);
    const char *verdict = json_string(record, "verdict", "");
    bool is_denied = text_equal(verdict, "deny");
    if (record_is(record, "loss", NULL))
        add_count(&histogram->lost, count);
    else if (!count || (!is_denied && !text_equal(verdict, "audit")))
        return;
    else if (json_is_true(record, "quiet"))
        add_count(&histogram->quiet, count);
    else
        tally_add(is_denied ? &histogram->denied : &histogram->audited, record, count);
}

static int compare_bars(const void *one, const void *other)
{
    const struct bar *left = one, *right = other;
    if (left->count != right->count)
        return left->count > right->count ? -1 : 1;
    return strcmp(left->label, right->label);
}

// Largest first. Returns an array to free.
static struct bar *sorted_bars(const struct axis *axis)
{
    struct bar *bars = allocate((axis->counts.count + 1) * sizeof *bars);
    for (uint32_t number = 0; number < axis->counts.count; number++)
        bars[number] =
            (struct bar){intern_get(&axis->labels, number, &(size_t){0}), axis->counts.items[number]};
    qsort(bars, axis->counts.count, sizeof *bars, compare_bars);
    return bars;
}

static void add_axes(cJSON *json, const struct tally *tally)
{
    for (size_t which = 0; which < AXIS_COUNT; which++) {
        cJSON *counts = json_section(json, axis_names[which].key);
        AUTO_FREE struct bar *bars = sorted_bars(&tally->axes[which]);
        // The labels are distinct, and json_set would search all the earlier ones for each.
        for (size_t index = 0; index < tally->axes[which].counts.count; index++)
            must(cJSON_AddNumberToObject(counts, bars[index].label, (double)bars[index].count));
    }
}

cJSON *histogram_to_json(const struct histogram *histogram)
{
    cJSON *json = json_object();
    json_set_count(json, "denied", histogram->denied.total);
    json_set_count(json, "lost", histogram->lost);
    json_set_count(json, "quiet", histogram->quiet);
    json_set_count(json, "audited", histogram->audited.total);
    add_axes(json, &histogram->denied);
    add_axes(json_section(json, "audit"), &histogram->audited);
    return json;
}

static void print_bar(const struct bar *bar, const struct tally *tally, enum style style)
{
    int length = MAX(1, (int)((double)bar->count / (double)tally->total * BAR_WIDTH + 0.5));
    printf("  %*lld ", snprintf(NULL, 0, "%lld", tally->total), bar->count);
    AUTO_BUFFER struct buffer blocks = {0};
    for (int drawn = 0; drawn < length; drawn++)
        buffer_add_string(&blocks, "\u2588");
    print_styled(stdout, style, "%s", buffer_text(&blocks));
    print_line(stdout, "%*s %s", BAR_WIDTH - length, "", bar->label);
}

static void print_tally(const struct tally *tally, const char *title, enum style style, size_t most_bars)
{
    for (size_t which = 0; which < AXIS_COUNT && tally->total; which++) {
        size_t count = tally->axes[which].counts.count;
        AUTO_FREE struct bar *bars = sorted_bars(&tally->axes[which]);
        putchar('\n');
        print_styled(stdout, STYLE_BOLD, "%s, by %s", title, axis_names[which].heading);
        putchar('\n');
        for (size_t index = 0; index < MIN(count, most_bars); index++)
            print_bar(&bars[index], tally, style);
        if (count > most_bars)
            printf("  and %zu more; --all shows them\n", count - most_bars);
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
    print_tally(&histogram->denied, "Denied", STYLE_RED, most_bars);
    print_tally(&histogram->audited, "Audit: would deny", STYLE_YELLOW, most_bars);
}

static void tally_free(struct tally *tally)
{
    for (size_t which = 0; which < AXIS_COUNT; which++) {
        intern_free(&tally->axes[which].labels);
        free(tally->axes[which].counts.items);
    }
}

void histogram_free(struct histogram *histogram)
{
    tally_free(&histogram->denied);
    tally_free(&histogram->audited);
    *histogram = (struct histogram){0};
}
