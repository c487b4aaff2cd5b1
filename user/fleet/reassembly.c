// Turns the hosts' batches into records: each one once, under the name of the host that really sent it,
// and with a loss record for those that never came.
#include <inttypes.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/intern.h"
#include "base/text.h"
#include "event/parser.h"
#include "event/reader.h"
#include "event/record.h"
#include "event/timestamp.h"
#include "fleet/batch.h"
#include "fleet/names.h"
#include "fleet/overlap.h"

#define NOT_A_RECORD "?\n"
#define HOST_KEY "\",\"host\":\""
#define SANDBOX_KEY "\",\"sandbox\":\""

struct followed_log {
    uint64_t through;    // Every number up to this is accounted for, but for
    uint64_t missing;    // this many, which a loss record may yet stand in for.
    long long latest_us; // The latest time of any record.
    overlaps sandboxes;
};

struct delivery {
    struct buffer *lines;
    bool qualifies;
    const char *host;
    struct batch batch;
    struct followed_log *log;
};

// A line, and where the values of its host and sandbox start.
struct placed {
    struct line line;
    const char *host, *sandbox;
    const cJSON *record;
};

static void reject(const struct delivery *delivery)
{
    static struct intern blamed;
    if (intern_add_new(&blamed, delivery->host, strlen(delivery->host)))
        say("%.100s has sent something that this version of picket cannot read as a record", delivery->host);
    buffer_add_string(delivery->lines, NOT_A_RECORD);
}

// Returns what follows the rest of a string and `key`, which starts with its closing quote, or NULL.
static const char *pass_string(const char *at, const char *key)
{
    while (at && *at && *at != '"')
        at += *at == '\\' && at[1] ? 2 : 1;
    return at && text_starts_with(at, key) ? at + strlen(key) : NULL;
}

// Readers of JSON disagree on which of two members of one name counts.
static bool repeats_origin(const cJSON *record)
{
    int seen = 0;
    for (const cJSON *member = record->child; member; member = member->next)
        seen += !strcasecmp(member->string, "host") || !strcasecmp(member->string, "sandbox");
    return seen != 2;
}

// Only a line that starts exactly as the daemon's do can have its host replaced safely.
static bool place(const char *text, size_t length, struct placed *placed)
{
    if (strlen(text) != length || !line_read(text, length, &placed->line))
        return false;
    const char *at = text + strlen(LINE_START);
    at += strspn(at, "0123456789");
    at = text_starts_with(at, ",\"ts\":\"") ? at + strlen(",\"ts\":\"") : NULL;
    placed->host = pass_string(at, HOST_KEY);
    placed->sandbox = pass_string(placed->host, SANDBOX_KEY);
    if (!placed->sandbox || strchr(placed->line.sandbox, '\\') || strchr(placed->line.sandbox, '@'))
        return false;
    static struct parser parser;
    placed->record = parser_read(&parser, text, length);
    return json_string(placed->record, "type", NULL) && !repeats_origin(placed->record);
}

// Up to `end`. If the host calls itself what the fleet does, and no id is qualified, no byte changes.
static void add_line(const struct delivery *delivery, const struct placed *placed, const char *end)
{
    struct buffer *lines = delivery->lines;
    buffer_add(lines, placed->line.text, (size_t)(placed->host - placed->line.text));
    if (!text_equal(json_string(placed->record, "host", ""), delivery->host)) {
        buffer_add_string(lines, delivery->host);
        buffer_add_string(lines, "\",\"hostname\":\"");
    }
    const char *id_end = placed->sandbox + strlen(placed->line.sandbox);
    buffer_add(lines, placed->host, (size_t)(id_end - placed->host));
    if (delivery->qualifies) {
        buffer_add_byte(lines, '@');
        buffer_add_string(lines, delivery->host);
    }
    buffer_add(lines, id_end, (size_t)(end - id_end));
}

static void add_record(const struct delivery *delivery, const struct placed *placed)
{
    struct followed_log *log = delivery->log;
    struct amounts own = overlaps_add(&log->sandboxes, placed->record, delivery->batch.segment);
    bool is_pruned = record_is(placed->record, "loss", "pruned");
    if (is_pruned && own.links)
        log->missing -= MIN(log->missing, own.links - 1);
    if (!is_pruned || own.links == (uint64_t)json_count(placed->record, "links", 1)) {
        add_line(delivery, placed, placed->line.text + placed->line.length);
        buffer_add_byte(delivery->lines, '\n');
        return;
    }
    add_line(delivery, placed, placed->line.members);
    buffer_format(delivery->lines,
                  "\"type\":\"loss\",\"op\":\"pruned\",\"links\":%" PRIu64 ",\"allowed\":%" PRIu64
                  ",\"count\":%" PRIu64 "}\n",
                  own.links, own.allowed, own.denials);
}

static void take_line(const struct delivery *delivery, const char *text, size_t length)
{
    struct followed_log *log = delivery->log;
    struct placed placed;
    if (!place(text, length, &placed) || placed.line.sequence <= delivery->batch.after ||
        placed.line.sequence > delivery->batch.through) {
        reject(delivery);
        return;
    }
    uint64_t sequence = placed.line.sequence;
    long long time_us = record_time(placed.record, "ts");
    // An old number with a new time is no repeat: the host lost the end of its log, to a power cut or a
    // restored snapshot, and has used the number again.
    if (sequence <= log->through && time_us <= log->latest_us)
        return;
    if (sequence <= log->through)
        overlaps_free(&log->sandboxes);
    else
        log->missing += sequence - log->through - 1;
    log->through = sequence;
    log->latest_us = MAX(log->latest_us, time_us);
    add_record(delivery, &placed);
}

// Nothing says what they were, so it counts records and no denials.
static void add_missing(const struct delivery *delivery, uint64_t time_ns)
{
    char time[TIMESTAMP_BYTES];
    timestamp_format(time_ns, time);
    buffer_format(
        delivery->lines,
        "{\"v\":1,\"ts\":\"%s\",\"host\":\"%s\",\"type\":\"loss\",\"op\":\"missing\",\"logId\":\"%s\","
        "\"through\":%" PRIu64 ",\"records\":%" PRIu64 ",\"count\":0}\n",
        time, delivery->host, delivery->batch.log_id, delivery->log->through, delivery->log->missing);
    delivery->log->missing = 0;
}

// What came before a log's first batch has expired from the stream, or was not asked for.
static struct followed_log *log_of(const struct delivery *delivery)
{
    static struct intern keys;
    static VECTOR(struct followed_log) logs;
    AUTO_FREE char *key = format_string("%s %s", delivery->host, delivery->batch.log_id);
    uint32_t number = intern_add(&keys, key, strlen(key));
    if (number == logs.count)
        vector_push(&logs, (struct followed_log){delivery->batch.after});
    return &logs.items[number];
}

void reassembly_take(natsMsg *message, uint64_t time_ns, bool qualifies, struct buffer *lines)
{
    static struct buffer text;
    const char *subject = natsMsg_GetSubject(message);
    struct delivery delivery = {
        lines, qualifies, text_starts_with(subject, EVENTS_PREFIX) ? subject + strlen(EVENTS_PREFIX) : ""};
    const struct batch *batch = &delivery.batch;
    if (fleet_name_check(delivery.host) < 0 || !batch_from_message(message, &delivery.batch)) {
        reject(&delivery);
        return;
    }
    struct followed_log *log = delivery.log = log_of(&delivery);
    buffer_truncate(&text, 0);
    buffer_add(&text, batch->length ? batch->lines : "", batch->length);
    char *rest = text.bytes, *end = rest + text.length;
    size_t length;
    for (const char *line; (line = lines_next(&rest, end, &length));)
        take_line(&delivery, line, length);
    if (rest != end)
        reject(&delivery);
    if (batch->through > log->through) {
        log->missing += batch->through - log->through;
        log->through = batch->through;
    }
    if (log->missing && !batch->is_continued && batch->through == log->through)
        add_missing(&delivery, time_ns);
}
