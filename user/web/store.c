#include "web/store.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"
#include "event/timestamp.h"

#define MOST_BUCKETS 120
#define MAX_WORD_BYTES 128
#define MAX_NAME_BYTES 4200
#define MAX_DETAIL_MEMBERS 64
#define MAX_DETAIL_BYTES (16 << 10)
// What the intern table spends on a label besides its text.
#define LABEL_OVERHEAD_BYTES 32

const char *const field_names[] = {"sandbox", "host", "class", "rule",  "program",
                                   "target",  "type", "op",    "detail"};
const char *const outcome_names[] = {"denied", "audited", "lost", "quiet", "allowed", "note"};
const char *const mark_names[] = {"", "tripwire", "start", "state"};

uint32_t store_number(struct store *store, enum field field, const char *label)
{
    size_t length = strlen(label) + 1;
    uint32_t known = intern_count(&store->labels[field]);
    uint32_t number = intern_add(&store->labels[field], label, length);
    store->label_bytes += number == known ? length + LABEL_OVERHEAD_BYTES : 0;
    return number;
}

const char *store_label(const struct store *store, enum field field, uint32_t number)
{
    return intern_get(&store->labels[field], number, NULL);
}

cJSON *store_label_json(const struct store *store, enum field field, uint32_t number)
{
    return number == LABEL_FORGOTTEN ? cJSON_CreateNull()
                                     : cJSON_CreateString(store_label(store, field, number));
}

void store_init(struct store *store)
{
    *store = (struct store){0};
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        store_number(store, field, "");
        store_number(store, field, "\xff");
    }
}

// picket writes only valid UTF-8, but a file can come from anywhere. `escape` starts a stray byte's spelling.
static uint32_t number_text(struct store *store, enum field field, const char *text, size_t limit,
                            const char *escape)
{
    size_t length = strlen(text), at = 0;
    while (at < length && !(text[at] & 0x80))
        at++;
    if (at == length && length <= limit)
        return length ? store_number(store, field, text) : LABEL_NONE;
    AUTO_BUFFER struct buffer valid = {0};
    for (at = 0; at < length && valid.length < limit;) {
        size_t width = text_character_length(text + at, length - at);
        if (width)
            buffer_add(&valid, text + at, width);
        else
            buffer_format(&valid, "%s%02x", escape, (unsigned char)text[at]);
        at += MAX(width, 1);
    }
    buffer_add_string(&valid, at < length ? "\u2026" : "");
    return store_number(store, field, valid.bytes);
}

static enum outcome outcome_of(const cJSON *record, const char *type)
{
    const char *verdict = json_string(record, "verdict", "");
    bool is_denied = text_equal(verdict, "deny");
    if (text_equal(type, "loss"))
        return OUTCOME_LOST;
    if (is_denied || text_equal(verdict, "audit"))
        return json_is_true(record, "quiet") ? OUTCOME_QUIET : is_denied ? OUTCOME_DENIED : OUTCOME_AUDITED;
    return text_equal(verdict, "allow") ? OUTCOME_ALLOWED : OUTCOME_NOTE;
}

// Faster than text_is_any, for every member of every record.
static bool is_one_of(const char *word, const char *const *words)
{
    while (*words && !(**words == *word && text_equal(*words, word)))
        words++;
    return *words;
}

static enum mark mark_of(const cJSON *record, const char *type, const char *op)
{
    if (text_equal(type, "sandbox"))
        return text_equal(op, "start")                                     ? MARK_START
               : is_one_of(op, STRINGS("end", "expire", "freeze", "thaw")) ? MARK_STATE
                                                                           : MARK_NONE;
    return json_string(record, "tripwire", NULL) && json_member(record, "verdict") ? MARK_TRIPWIRE
                                                                                   : MARK_NONE;
}

// Without the members that the row holds, that differ in every record, or that are whole documents.
static uint32_t number_detail(struct store *store, const cJSON *record)
{
    static const char *const left_out[] = {"v",       "seq",     "ts",    "sandbox",   "host",  "type",
                                           "op",      "target",  "class", "rule",      "count", "pid",
                                           "exe",     "started", "link",  "hash",      "sig",   "policy",
                                           "ceiling", "fleet",   "event", "preceding", NULL};
    // Shallow copies, in a list of their own.
    cJSON members[MAX_DETAIL_MEMBERS], rest = {.type = cJSON_Object}, **link = &rest.child;
    char digits[MAX_DETAIL_MEMBERS][12];
    size_t count = 0;
    for (const cJSON *member = record->child; member && count < MAX_DETAIL_MEMBERS; member = member->next) {
        if (is_one_of(member->string, left_out))
            continue;
        members[count] = *member;
        // cJSON prints a number as a fraction and scans it back, which is slow.
        if (cJSON_IsNumber(member) && member->valueint == member->valuedouble) {
            snprintf(digits[count], sizeof digits[count], "%d", member->valueint);
            members[count] =
                (cJSON){.type = cJSON_Raw, .string = member->string, .valuestring = digits[count]};
        }
        *link = &members[count];
        link = &members[count++].next;
    }
    *link = NULL;
    static char text[MAX_DETAIL_BYTES];
    if (!cJSON_PrintPreallocated(&rest, text, sizeof text, false))
        return store_number(store, FIELD_DETAIL, "{\"details\":\"too long to show; see the log\"}");
    return number_text(store, FIELD_DETAIL, text, SIZE_MAX, "\\\\x");
}

void store_add(struct store *store, const cJSON *record)
{
    static const char *const members[] = {"sandbox", "host", "class", "rule", "exe", "target", "type", "op"};
    const char *type = json_string(record, "type", ""), *op = json_string(record, "op", "");
    if (is_one_of(type, STRINGS("checkpoint", "log")))
        return;
    int64_t time_us = record_time(record, "ts");
    int64_t previous = store->rows.count ? store->rows.items[store->rows.count - 1].time_us : 0;
    struct row row = {
        .time_us = time_us > 0 ? time_us : previous,
        .count = (double)json_count(record, "count", 1),
        .seq = (uint64_t)json_count(record, "seq", (long long)store->records),
        .pid = (uint32_t)json_count(record, "pid", 0),
        .outcome = outcome_of(record, type),
        .mark = mark_of(record, type, op),
    };
    for (enum field field = 0; field < FIELD_DETAIL; field++) {
        // As its target, a start record has the sandbox's name.
        const char *member = field == FIELD_TARGET && row.mark == MARK_START ? "name" : members[field];
        size_t limit = field >= FIELD_RULE && field <= FIELD_TARGET ? MAX_NAME_BYTES : MAX_WORD_BYTES;
        row.labels[field] = number_text(store, field, json_string(record, member, ""), limit, "\\x");
    }
    row.labels[FIELD_DETAIL] = number_detail(store, record);
    vector_push(&store->rows, row);
    store->records++;
}

static int compare_rows(const void *one, const void *other)
{
    const struct row *left = one, *right = other;
    if (left->time_us != right->time_us)
        return left->time_us < right->time_us ? -1 : 1;
    return (left->seq > right->seq) - (left->seq < right->seq);
}

// New rows are nearly always the latest, so only the end that they reach into is sorted.
void store_sort(struct store *store)
{
    struct row *rows = store->rows.items;
    size_t count = store->rows.count, from = store->sorted_count, earliest = from;
    if (from == count)
        return;
    for (size_t index = from; index < count; index++)
        earliest = compare_rows(&rows[index], &rows[earliest]) < 0 ? index : earliest;
    while (from && compare_rows(&rows[from - 1], &rows[earliest]) > 0)
        from--;
    qsort(rows + from, count - from, sizeof *rows, compare_rows);
    store->sorted_count = count;
}

size_t store_bytes(const struct store *store)
{
    return store->rows.count * sizeof(struct row) + store->label_bytes;
}

void store_free(struct store *store)
{
    free(store->rows.items);
    for (enum field field = 0; field < FIELD_COUNT; field++)
        intern_free(&store->labels[field]);
    *store = (struct store){0};
}

static bool is_heavier(const struct store *store, enum field field, const double *weights, uint32_t one,
                       uint32_t other)
{
    if (weights[one] != weights[other])
        return weights[one] > weights[other];
    return strcmp(store_label(store, field, one), store_label(store, field, other)) < 0;
}

size_t store_heaviest(const struct store *store, enum field field, const double *weights, uint32_t *top,
                      size_t most)
{
    size_t count = 0;
    for (uint32_t number = 0; most && number < intern_count(&store->labels[field]); number++) {
        if (!weights[number] || number == LABEL_FORGOTTEN ||
            (count == most && !is_heavier(store, field, weights, number, top[most - 1])))
            continue;
        count += count < most;
        size_t place = count - 1;
        for (; place && is_heavier(store, field, weights, number, top[place - 1]); place--)
            top[place] = top[place - 1];
        top[place] = number;
    }
    return count;
}

int64_t bucket_width_us(int64_t first_us, int64_t last_us)
{
    // From a millisecond, through a second, a minute and an hour, to a day.
    static const int factors[] = {5, 2, 5, 2, 5, 2, 5, 2, 3, 2, 5, 2, 3, 2, 3, 2, 2, 2};
    int64_t width = 1000;
    for (size_t step = 0; last_us / width - first_us / width >= MOST_BUCKETS; step++)
        width *= step < ARRAY_LENGTH(factors) ? factors[step] : 2;
    return width;
}
