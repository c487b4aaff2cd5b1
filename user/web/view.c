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
    const struct row **rows; // Those that match the filter, in order.
    size_t count;
    struct life *lives; // By the sandbox's number.
};

struct sums {
    double outcomes[OUTCOME_COUNT], tripwires;
};

#define each_chosen(row, selection)                                                                          \
    for (size_t index_ = 0; index_ < (selection)->count; index_++)                                           \
        for (const struct row *(row) = (selection)->rows[index_]; (row); (row) = NULL)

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

// Free its rows and its lives.
static struct selection select_rows(const struct web_filter *filter, const struct store *store)
{
    uint8_t *findings[FIELD_COUNT];
    for (enum field field = 0; field < FIELD_COUNT; field++)
        findings[field] = judge_labels(filter, store, field);
    struct selection selection = {store};
    selection.rows = allocate((store->rows.count + 1) * sizeof(const struct row *));
    selection.lives = allocate(intern_count(&store->labels[FIELD_SANDBOX]) * sizeof *selection.lives);
    vector_each(row, &store->rows) {
        if (row->mark == MARK_START)
            selection.lives[row->labels[FIELD_SANDBOX]].start = row;
        if (row->mark == MARK_STATE)
            selection.lives[row->labels[FIELD_SANDBOX]].state = row;
        if (matches(filter, findings, row))
            selection.rows[selection.count++] = row;
    }
    for (enum field field = 0; field < FIELD_COUNT; field++)
        free(findings[field]);
    return selection;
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

static void sums_add(struct sums *sums, const struct row *row)
{
    sums->outcomes[row->outcome] += row->count;
    sums->tripwires += row->mark == MARK_TRIPWIRE ? row->count : 0;
}

static void describe_sums(cJSON *object, const struct sums *sums)
{
    for (enum outcome outcome = 0; outcome < OUTCOME_NOTE; outcome++)
        set_number(object, outcome_names[outcome], sums->outcomes[outcome]);
    set_number(object, "tripwires", sums->tripwires);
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
    int64_t first = selection->count ? selection->rows[0]->time_us : 0;
    int64_t last = selection->count ? selection->rows[selection->count - 1]->time_us : 0;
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
        struct sums sums;
        int64_t last_us;
        uint32_t number;
    } tallies[SANDBOXES_SHOWN] = {0};
    // By the sandbox's number: its place among them, from 1.
    AUTO_FREE uint32_t *places =
        allocate(intern_count(&selection->store->labels[FIELD_SANDBOX]) * sizeof *places);
    uint32_t count = 0;
    for (size_t index = selection->count; index--;) {
        const struct row *row = selection->rows[index];
        uint32_t number = row->labels[FIELD_SANDBOX];
        if (number <= LABEL_FORGOTTEN)
            continue;
        if (!places[number] && (places[number] = ++count) <= SANDBOXES_SHOWN)
            tallies[count - 1] = (struct tally){.last_us = row->time_us, .number = number};
        if (places[number] <= SANDBOXES_SHOWN)
            sums_add(&tallies[places[number] - 1].sums, row);
    }
    set_number(json_section(view, "totals"), "sandboxes", count);
    cJSON *all = json_set_array(view, "sandboxes");
    for (const struct tally *tally = tallies; tally < tallies + MIN(count, SANDBOXES_SHOWN); tally++) {
        cJSON *sandbox = json_append(all, json_object());
        json_set(sandbox, "id", store_label_json(selection->store, FIELD_SANDBOX, tally->number));
        set_number(sandbox, "last", (double)tally->last_us);
        describe_sums(sandbox, &tally->sums);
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
        const struct row *row = selection->rows[index];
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
        const struct row *row = selection->rows[index];
        if (row->is_sum || !(filter->outcomes & 1U << row->outcome))
            continue;
        if (listed >= filter->offset && listed - filter->offset < EVENTS_SHOWN)
            describe_row(json_append(all, json_object()), selection, row);
        listed++;
    }
    set_number(view, "listed", (double)listed);
}

cJSON *view_make(struct feed *feed, const struct web_filter *filter)
{
    store_sort(&feed->store);
    struct selection selection = select_rows(filter, &feed->store);
    cJSON *view = json_object(), *bars = json_section(view, "bars");
    json_set(view, "status", json_copy(feed->status));
    set_number(view, "records", (double)feed->store.records);
    set_number(view, "summed", (double)feed->store.summed);
    struct sums totals = {0};
    each_chosen(row, &selection)
        sums_add(&totals, row);
    describe_sums(json_section(view, "totals"), &totals);
    uint32_t top[CLASSES_SHOWN];
    add_history(view, &selection, top, add_bars(bars, &selection, FIELD_CLASS, top, CLASSES_SHOWN));
    for (enum field field = FIELD_RULE; field <= FIELD_TARGET; field++)
        add_bars(bars, &selection, field, top, BARS_SHOWN);
    add_bars(bars, &selection, FIELD_HOST, top, BARS_SHOWN);
    add_sandboxes(view, &selection);
    add_tripwires(view, &selection);
    add_events(view, &selection, filter);
    free(selection.rows);
    free(selection.lives);
    return view;
}
