#include "report/histogram.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/text.h"
#include "event/reader.h"
#include "event/vocabulary.h"

#define BAR_WIDTH 24

const struct axis_name axis_names[AXIS_COUNT] = {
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
        add_label(&tally->axes[which],
                  label                             ? label
                  : record_is(record, "tool", NULL) ? "(tool call)"
                                                    : "(unknown)",
                  count);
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
        for (size_t index = 0; index < bars.count; index++)
            must(cJSON_AddNumberToObject(counts, bars.items[index].label, (double)bars.items[index].count));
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

void histogram_print_heading(const char *title, size_t axis)
{
    print_heading("%s, by %s", title, axis_names[axis].heading);
}

static void print_tally(const struct tally *tally, const char *title, enum style style, size_t most_bars)
{
    for (size_t which = 0; which < AXIS_COUNT && tally->charted; which++) {
        AUTO_BARS struct bars bars = axis_bars(&tally->axes[which]);
        histogram_print_heading(title, which);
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

static void tally_free(struct tally *tally)
{
    for (size_t which = 0; which < AXIS_COUNT; which++)
        axis_free(&tally->axes[which]);
}

void histogram_free(struct histogram *histogram)
{
    tally_free(&histogram->denied);
    tally_free(&histogram->audited);
    *histogram = (struct histogram){0};
}
