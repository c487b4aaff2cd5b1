#include "daemon/react/sinks.h"

#include <inttypes.h>
#include <paths.h>
#include <sys/param.h>
#include <sys/un.h>
#include <syslog.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "control/alerts_protocol.h"
#include "daemon/react/helper.h"
#include "event/reader.h"
#include "log/pages.h"
#include "remedy/alert.h"

// Past this, a sink's alerts wait in the log alone.
#define MAX_QUEUED 64
#define FIRST_DELAY_NS (250 * NS_PER_MS)
#define LONGEST_DELAY_NS (60 * NS_PER_SECOND)

// An alert, and a sequence number of the log that comes before it and all later ones.
struct cursor {
    uint64_t number, after;
};

struct queued {
    struct cursor place;
    char *payload;
};

struct sink {
    const struct sink_settings *settings;
    char *cursor_file; // Holds the last that was delivered.
    struct cursor last_queued;
    VECTOR(struct queued) queue;
    bool is_behind; // The log may hold alerts that the queue lacks.
    bool is_sending;
    uint64_t delay_ns;
    struct event *turn;
};

static void on_helper_start(void);
static void on_delivery(void *message);

static VECTOR(struct sink) sinks;
static struct helper poster = {"picket-alerts", on_helper_start, on_delivery, sizeof(struct delivery)};
static uint64_t last_number;

static int save_cursor(const struct sink *sink, struct cursor cursor)
{
    AUTO_FREE char *text = format_string("%" PRIu64 " %" PRIu64 "\n", cursor.number, cursor.after);
    return file_replace(sink->cursor_file, text, 0600);
}

// The rest of a URL may be a credential.
static void complain(const struct sink *sink, const char *cause, const char *consequence)
{
    const char *url = sink->settings->url, *host = strstr(url, "://") ? strstr(url, "://") + 3 : url;
    const char *end = host + strcspn(host, "/?#"), *user_end = memrchr(host, '@', (size_t)(end - host));
    host = user_end ? user_end + 1 : host;
    say("an alert did not reach %.*s (%s); %s", (int)(end - host), host, cause, consequence);
}

static void pass_on(struct sink *sink)
{
    struct queued *first = sink->queue.items;
    save_cursor(sink, first->place);
    free(first->payload);
    sink->queue.count--;
    memmove(first, first + 1, vector_bytes(&sink->queue));
    sink->delay_ns = 0;
    timer_start(sink->turn, 0);
}

static void try_later(struct sink *sink, const char *cause)
{
    if (!sink->delay_ns)
        complain(sink, cause, "it is tried until it does");
    sink->delay_ns = MIN(MAX(2 * sink->delay_ns, FIRST_DELAY_NS), LONGEST_DELAY_NS);
    timer_start(sink->turn, sink->delay_ns);
}

// Not syslog(3), which waits for a reader that is stuck. A host with no syslog is owed nothing.
static void send_to_syslog(struct sink *sink, const char *payload)
{
    static const struct sockaddr_un address = {AF_UNIX, _PATH_LOG};
    AUTO_CLOSE int channel = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (sendto(channel, payload, strlen(payload), 0, &address, sizeof address) >= 0 || errno == ENOENT)
        pass_on(sink);
    else
        try_later(sink, strerror(errno));
}

static char *signature_header(const char *secret, const char *payload)
{
    unsigned char code[crypto_auth_hmacsha256_BYTES];
    char spelt[2 * sizeof code + 1];
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)secret, strlen(secret));
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)payload, strlen(payload));
    crypto_auth_hmacsha256_final(&state, code);
    return format_string("X-Picket-Signature: sha256=%s",
                         sodium_bin2hex(spelt, sizeof spelt, code, sizeof code));
}

static void post(struct sink *sink, const struct queued *alert)
{
    AUTO_STRINGS strings headers = {0};
    strings_add(&headers, "Content-Type: application/json");
    strings_format(&headers, "X-Picket-Alert: %s-%" PRIu64, picketd.log.id, alert->place.number);
    if (sink->settings->secret)
        strings_keep(&headers, signature_header(sink->settings->secret, alert->payload));
    AUTO_JSON cJSON *order = json_object();
    json_set_count(order, "sink", sink - sinks.items);
    json_set_string(order, "url", sink->settings->url);
    json_set_strings(order, "headers", headers.items, headers.count);
    json_set(order, "body", cJSON_CreateString(alert->payload));
    AUTO_FREE char *text = json_text(order);
    sink->is_sending = true;
    helper_send(&poster, (struct packet){text, strlen(text)});
}

static void on_delivery(void *message)
{
    struct delivery *delivery = message;
    struct sink *sink = delivery->sink < sinks.count ? &sinks.items[delivery->sink] : NULL;
    if (!sink || !sink->is_sending)
        return;
    sink->is_sending = false;
    uint32_t status = delivery->status;
    AUTO_FREE char *cause =
        status ? format_string("HTTP %u", status) : must(strndup(delivery->cause, sizeof delivery->cause));
    // These say that the alert itself is unwelcome, and it must not hold up those behind it for good.
    bool is_refused = status == 400 || status == 413 || status == 422;
    if (is_refused)
        complain(sink, cause, "it stays in the log, and is not tried again");
    if (is_refused || status / 100 == 2)
        pass_on(sink);
    else
        try_later(sink, cause);
}

static void on_helper_start(void)
{
    vector_each(sink, &sinks) {
        sink->is_sending = false;
        timer_start(sink->turn, 0);
    }
}

static void enqueue(struct sink *sink, const cJSON *alert, uint64_t after)
{
    bool is_wanted = !sink->settings->ops;
    json_each(op, sink->settings->ops)
        is_wanted |= record_is(alert, "alert", op->valuestring);
    struct cursor place = {(uint64_t)json_count(alert, "number", 0), after};
    if (!is_wanted || place.number <= sink->last_queued.number)
        return;
    sink->last_queued = place;
    vector_push(&sink->queue, {place, alert_payload(alert, sink->settings->format)});
}

static void enqueue_logged(const cJSON *alert, const char *line, void *sink)
{
    enqueue(sink, alert, (uint64_t)json_count(alert, "seq", 1) - 1);
}

// One page a turn, so that a long way back holds nothing else up.
static void catch_up(struct sink *sink)
{
    AUTO_BUFFER struct buffer lines = {0};
    uint64_t after = sink->last_queued.after;
    int more = log_read_page(&picketd.log, &after, &(struct log_filter){.alerts_only = true}, &lines);
    log_visit_lines(lines.bytes, lines.length, &(struct log_visitor){enqueue_logged, sink});
    sink->last_queued.after = after;
    last_number = MAX(last_number, sink->last_queued.number);
    // An alert may be among the records that a full disk has kept waiting.
    sink->is_behind = more || picketd.log.retries.count;
    if (!sink->queue.count && sink->is_behind)
        timer_start(sink->turn, more > 0 ? 0 : NS_PER_SECOND);
    else if (!sink->queue.count)
        save_cursor(sink, sink->last_queued);
}

static void send_first(struct sink *sink)
{
    if (sink->is_sending || !sink->queue.count)
        return;
    if (sink->settings->format == SINK_SYSLOG)
        send_to_syslog(sink, sink->queue.items->payload);
    else
        post(sink, sink->queue.items);
}

static void on_turn(evutil_socket_t descriptor, short what, void *context)
{
    struct sink *sink = context;
    if (!sink->queue.count && sink->is_behind)
        catch_up(sink);
    send_first(sink);
}

void sinks_offer(const cJSON *alert)
{
    vector_each(sink, &sinks) {
        sink->is_behind |= sink->queue.count >= MAX_QUEUED;
        if (sink->is_behind)
            continue;
        enqueue(sink, alert, picketd.log.written_sequence);
        if (!sink->delay_ns)
            send_first(sink);
    }
}

uint64_t sinks_next_number(void)
{
    return last_number = MAX(last_number + 1, clock_ns(CLOCK_REALTIME) / NS_PER_MS);
}

// A place that is new to this host hears of what happens from now on.
static void load_cursor(struct sink *sink)
{
    unsigned char hash[crypto_generichash_BYTES_MIN];
    const char *url = sink->settings->url;
    crypto_generichash(hash, sizeof hash, (const unsigned char *)url, strlen(url),
                       (const unsigned char *)picketd.log.id, strlen(picketd.log.id));
    AUTO_FREE char *name = base64_encode(hash, sizeof hash);
    sink->cursor_file = path_join(CURSOR_DIRECTORY, name);
    AUTO_BUFFER struct buffer text = {0};
    sink->is_behind = file_read(AT_FDCWD, sink->cursor_file, 64, &text) == 0;
    char *rest = text.bytes;
    sink->last_queued.number = sink->is_behind ? strtoull(rest, &rest, 10) : 0;
    sink->last_queued.after = sink->is_behind ? strtoull(rest, NULL, 10) : picketd.log.written_sequence;
    last_number = MAX(last_number, sink->last_queued.number);
    if (!sink->is_behind && save_cursor(sink, sink->last_queued) < 0)
        say("%s", error_message());
}

int sinks_open(void)
{
    TRY(directory_make(CURSOR_DIRECTORY, 0700));
    vector_each(settings, &picketd.settings.sinks)
        vector_push(&sinks, {settings});
    vector_each(sink, &sinks) {
        load_cursor(sink);
        sink->turn = must(evtimer_new(picketd.loop, on_turn, sink));
        timer_start(sink->turn, 0);
    }
    return 0;
}

int sinks_start(void)
{
    vector_each(sink, &sinks)
        if (sink->settings->format != SINK_SYSLOG)
            return helper_start(&poster);
    return 0;
}
