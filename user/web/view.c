#include "web/view.h"

#include <sys/param.h>

#include "base/text.h"

#define BARS_SHOWN 8
#define CLASSES_SHOWN 16
#define SANDBOXES_SHOWN 100
#define TRIPWIRES_SHOWN 20
#define EVENTS_SHOWN 100

// What is known of a sandbox, whatever the filter.
struct life {
    const struct row *start, *state;
};

struct selection {
    const struct store *store;
    const uint32_t *chosen;
    size_t count;
    const struct life *lives; // By the sandbox's number.
};

#define each_chosen(row, selection)                                                                          \
    for (const uint32_t *index_ = (selection)->chosen; index_ < (selection)->chosen + (selection)->count;    \
         index_++)                                                                                           \
        for (const struct row *(row) = &(selection)->store->rows.items[*index_]; (row); (row) = NULL)

enum {
    LABEL_IS_WANTED = 1,
    LABEL_HOLDS_SEARCH = 2,
};

// Each distinct text is looked at once, however many rows have it. NULL if the field does not matter.
static uint8_t *judge_labels(const struct web_filter *filter, const struct store *store, enum field field)
{
    const char *wanted = field < KEY_FIELD_COUNT ? filter->labels[field] : NULL;
    if (!wanted && !filter->search)
        return NULL;
    uint8_t *findings = allocate(intern_count(&store->labels[field]));
    for (uint32_t number = 0; number < intern_count(&store->labels[field]); number++) {
        const char *label = store_label(store, field, number);
        findings[number] = (!wanted || text_equal(label, wanted) ? LABEL_IS_WANTED : 0) |
                           (filter->search && strcasestr(label, filter->search) ? LABEL_HOLDS_SEARCH : 0);
    }
    return findings;
}

static bool matches(const struct web_filter *filter, uint8_t *const *findings, const struct row *row)
{
    if (row->time_us < filter->from_us || (filter->until_us && row->time_us >= filter->until_us))
        return false;
    bool is_found = !filter->search;
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        uint8_t finding = findings[field] ? findings[field][row->labels[field]] : LABEL_IS_WANTED;
        if (!(finding & LABEL_IS_WANTED))
            return false;
        is_found |= finding & LABEL_HOLDS_SEARCH;
    }
    return is_found;
}

// The indexes of the rows that match, in order. Returns an array to free.
static uint32_t *filter_select(const struct web_filter *filter, const struct store *store, size_t *count)
{
    uint8_t *findings[FIELD_COUNT];
    for (enum field field = 0; field < FIELD_COUNT; field++)
        findings[field] = judge_labels(filter, store, field);
    uint32_t *chosen = allocate((store->rows.count + 1) * sizeof *chosen);
    *count = 0;
    for (uint32_t index = 0; index < store->rows.count; index++)
        if (matches(filter, findings, &store->rows.items[index]))
            chosen[(*count)++] = index;
    for (enum field field = 0; field < FIELD_COUNT; field++)
        free(findings[field]);
    return chosen;
}

static void set_number(cJSON *object, const char *key, double number)
{
    json_set(object, key, cJSON_CreateNumber(number));
}

static void describe_row(cJSON *event, const struct selection *selection, const struct row *row)
{
    set_number(event, "time", (double)row->time_us);
    set_number(event, "count", row->count);
    set_number(event, "seq", (double)row->seq);
    set_number(event, "pid", row->pid);
    json_set_string(event, "outcome", outcome_names[row->outcome]);
    json_set_string(event, "mark", mark_names[row->mark]);
    for (enum field field = 0; field < FIELD_COUNT; field++)
        json_set(event, field_names[field], store_label_json(selection->store, field, row->labels[field]));
    const struct row *start = selection->lives[row->labels[FIELD_SANDBOX]].start;
    json_set(
        event, "name",
        store_label_json(selection->store, FIELD_TARGET, start ? start->labels[FIELD_TARGET] : LABEL_NONE));
}

static void add_totals(cJSON *view, const struct selection *selection)
{
    double sums[OUTCOME_COUNT] = {0}, tripwires = 0;
    each_chosen(row, selection) {
        sums[row->outcome] += row->count;
        tripwires += row->mark == MARK_TRIPWIRE ? row->count : 0;
    }
    cJSON *totals = json_section(view, "totals");
    for (enum outcome outcome = 0; outcome < OUTCOME_NOTE; outcome++)
        set_number(totals, outcome_names[outcome], sums[outcome]);
    set_number(totals, "tripwires", tripwires);
}

// Returns how many labels it put in `top`.
static size_t add_bars(cJSON *bars, const struct selection *selection, enum field field, uint32_t *top,
                       size_t most)
{
    size_t labels = intern_count(&selection->store->labels[field]), distinct = 0;
    AUTO_FREE double *failures = allocate(labels * sizeof *failures);
    AUTO_FREE double *audited = allocate(labels * sizeof *audited);
    each_chosen(row, selection) {
        uint32_t number = row->labels[field];
        if (!row_is_failure(row) || !row->count)
            continue;
        distinct += !failures[number] && number != LABEL_FORGOTTEN;
        failures[number] += row->count;
        if (row->outcome == OUTCOME_AUDITED)
            audited[number] += row->count;
    }
    cJSON *axis = json_section(bars, field_names[field]), *shown = json_set_array(axis, "top");
    set_number(axis, "distinct", (double)distinct);
    size_t count = store_heaviest(selection->store, field, failures, top, most);
    for (size_t place = 0; place < count; place++) {
        cJSON *bar = json_append(shown, json_object());
        json_set(bar, "label", store_label_json(selection->store, field, top[place]));
        set_number(bar, "denied", failures[top[place]] - audited[top[place]]);
        set_number(bar, "audited", audited[top[place]]);
    }
    return count;
}

// A series for each class and outcome, and a last pair for the classes not in `classes`.
static void add_history(cJSON *view, const struct selection *selection, const uint32_t *classes, size_t count)
{
    const struct row *rows = selection->store->rows.items;
    int64_t first = selection->count ? rows[selection->chosen[0]].time_us : 0;
    int64_t last = selection->count ? rows[selection->chosen[selection->count - 1]].time_us : 0;
    int64_t width = bucket_width_us(first, last);
    each_chosen(row, selection)
        width = row->is_sum && row_is_failure(row) ? MAX(width, selection->store->sum_width_us) : width;
    size_t buckets = (size_t)(last / width - first / width + 1);
    AUTO_FREE double *counts = allocate((count + 1) * 2 * buckets * sizeof *counts);
    bool is_used[(CLASSES_SHOWN + 1) * 2] = {0};
    each_chosen(row, selection) {
        if (!row_is_failure(row) || !row->count)
            continue;
        size_t place = 0;
        while (place < count && classes[place] != row->labels[FIELD_CLASS])
            place++;
        size_t series = place * 2 + (row->outcome == OUTCOME_AUDITED);
        counts[series * buckets + (size_t)(row->time_us / width - first / width)] += row->count;
        is_used[series] = true;
    }
    cJSON *history = json_section(view, "history"), *all = json_set_array(history, "series");
    set_number(history, "start", (double)(first - first % width));
    set_number(history, "width", (double)width);
    for (size_t series = 0; series < (count + 1) * 2; series++) {
        if (!is_used[series])
            continue;
        cJSON *one = json_append(all, json_object());
        json_set(one, "label",
                 store_label_json(selection->store, FIELD_CLASS,
                                  series / 2 < count ? classes[series / 2] : LABEL_FORGOTTEN));
        json_set_bool(one, "audited", series % 2);
        json_set(one, "counts", cJSON_CreateDoubleArray(counts + series * buckets, (int)buckets));
    }
}

// The ones that did something last.
static void add_sandboxes(cJSON *view, const struct selection *selection)
{
    struct tally {
        double sums[OUTCOME_COUNT], tripwires;
        int64_t last_us;
        uint32_t number;
    } tallies[SANDBOXES_SHOWN] = {0};
    // By the sandbox's number: its place among them, from 1.
    AUTO_FREE uint32_t *places =
        allocate(intern_count(&selection->store->labels[FIELD_SANDBOX]) * sizeof *places);
    uint32_t count = 0;
    for (size_t index = selection->count; index--;) {
        const struct row *row = &selection->store->rows.items[selection->chosen[index]];
        uint32_t number = row->labels[FIELD_SANDBOX];
        if (number <= LABEL_FORGOTTEN)
            continue;
        if (!places[number] && (places[number] = ++count) <= SANDBOXES_SHOWN)
            tallies[count - 1] = (struct tally){.last_us = row->time_us, .number = number};
        if (places[number] > SANDBOXES_SHOWN)
            continue;
        tallies[places[number] - 1].sums[row->outcome] += row->count;
        tallies[places[number] - 1].tripwires += row->mark == MARK_TRIPWIRE ? row->count : 0;
    }
    set_number(json_section(view, "totals"), "sandboxes", count);
    cJSON *all = json_set_array(view, "sandboxes");
    for (const struct tally *tally = tallies; tally < tallies + MIN(count, SANDBOXES_SHOWN); tally++) {
        cJSON *sandbox = json_append(all, json_object());
        json_set(sandbox, "id", store_label_json(selection->store, FIELD_SANDBOX, tally->number));
        set_number(sandbox, "last", (double)tally->last_us);
        for (enum outcome outcome = 0; outcome < OUTCOME_NOTE; outcome++)
            set_number(sandbox, outcome_names[outcome], tally->sums[outcome]);
        set_number(sandbox, "tripwires", tally->tripwires);
        const struct life *life = &selection->lives[tally->number];
        if (life->start)
            describe_row(json_section(sandbox, "start"), selection, life->start);
        if (life->state)
            describe_row(json_section(sandbox, "state"), selection, life->state);
    }
}

static void add_tripwires(cJSON *view, const struct selection *selection)
{
    cJSON *all = json_set_array(view, "tripwires");
    for (size_t index = selection->count, shown = 0; index-- && shown < TRIPWIRES_SHOWN;) {
        const struct row *row = &selection->store->rows.items[selection->chosen[index]];
        if (row->mark == MARK_TRIPWIRE && !row->is_sum) {
            describe_row(json_append(all, json_object()), selection, row);
            shown++;
        }
    }
}

static void add_events(cJSON *view, const struct selection *selection, const struct web_filter *filter)
{
    cJSON *all = json_set_array(view, "events");
    size_t listed = 0;
    for (size_t step = 0; step < selection->count; step++) {
        size_t index = filter->oldest_first ? step : selection->count - 1 - step;
        const struct row *row = &selection->store->rows.items[selection->chosen[index]];
        if (row->is_sum || !(filter->outcomes & 1U << row->outcome))
            continue;
        if (listed >= filter->offset && listed - filter->offset < EVENTS_SHOWN)
            describe_row(json_append(all, json_object()), selection, row);
        listed++;
    }
    set_number(view, "listed", (double)listed);
}

static struct life *find_lives(const struct store *store)
{
    struct life *lives = allocate(intern_count(&store->labels[FIELD_SANDBOX]) * sizeof *lives);
    vector_each(row, &store->rows) {
        if (row->mark == MARK_START)
            lives[row->labels[FIELD_SANDBOX]].start = row;
        if (row->mark == MARK_STATE)
            lives[row->labels[FIELD_SANDBOX]].state = row;
    }
    return lives;
}

cJSON *view_make(struct feed *feed, const struct web_filter *filter)
{
    store_sort(&feed->store);
    size_t count;
    AUTO_FREE uint32_t *chosen = filter_select(filter, &feed->store, &count);
    AUTO_FREE struct life *lives = find_lives(&feed->store);
    struct selection selection = {&feed->store, chosen, count, lives};

    cJSON *view = json_object(), *bars = json_section(view, "bars");
    json_set(view, "status", json_copy(feed->status));
    set_number(view, "records", (double)feed->store.records);
    set_number(view, "summed", (double)feed->store.summed);
    add_totals(view, &selection);
    uint32_t top[CLASSES_SHOWN];
    add_history(view, &selection, top, add_bars(bars, &selection, FIELD_CLASS, top, CLASSES_SHOWN));
    for (enum field field = FIELD_RULE; field <= FIELD_TARGET; field++)
        add_bars(bars, &selection, field, top, BARS_SHOWN);
    add_bars(bars, &selection, FIELD_HOST, top, BARS_SHOWN);
    add_sandboxes(view, &selection);
    add_tripwires(view, &selection);
    add_events(view, &selection, filter);
    return view;
}
