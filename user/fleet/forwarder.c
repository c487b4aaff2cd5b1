#include "fleet/forwarder.h"

#include <poll.h>
#include <pthread.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "fleet/batch.h"
#include "fleet/names.h"

// One is in flight at a time, which keeps a host's records in order. So this over the round trip is its rate.
#define BATCH_BYTES (512 << 10)
#define POLL_INTERVAL_MS 200
// The wait doubles up to this while the stream refuses batches, as a full one does.
#define LONGEST_WAIT_MS 30000
#define SAVE_INTERVAL_NS NS_PER_SECOND
#define SECONDS_PER_DAY (24 * 60 * 60)

struct forwarder {
    struct connection connection;
    int outbox;
    struct outbox_reply log;  // The daemon's last answer.
    uint64_t cursor;          // The server has acknowledged everything up to here.
    time_t moved_at;          // When it last did.
    uint64_t saved, saved_ns; // What the daemon was last told to keep, and when.
    int refusal_wait_ms;
    unsigned checked_for; // The connection on which the cursor was compared with the stream.
};

static struct {
    pthread_mutex_t lock;
    uint64_t shipped, waiting;
    char *problem;
} shown = {PTHREAD_MUTEX_INITIALIZER};

// `problem` may be NULL.
static void show(const struct forwarder *forwarder, const char *problem)
{
    if (!problem != !shown.problem)
        say("%s%s", problem ? "the log waits to be forwarded: " : "the log is being forwarded again",
            problem ? problem : "");
    pthread_mutex_lock(&shown.lock);
    shown.shipped = forwarder->cursor;
    shown.waiting = forwarder->log.last - MIN(forwarder->cursor, forwarder->log.last);
    free(shown.problem);
    shown.problem = problem ? copy_string(problem) : NULL;
    pthread_mutex_unlock(&shown.lock);
}

void forwarder_describe(cJSON *object)
{
    pthread_mutex_lock(&shown.lock);
    json_set_count(object, "shipped", (long long)shown.shipped);
    json_set_count(object, "waiting", (long long)shown.waiting);
    json_set_string(object, "problem", shown.problem);
    pthread_mutex_unlock(&shown.lock);
}

// With NULL for `lines`, it only learns how long the log is.
static int ask_daemon(struct forwarder *forwarder, struct buffer *lines)
{
    uint64_t now = clock_since_boot();
    struct outbox_request request = {forwarder->cursor, forwarder->cursor, .reads = lines != NULL};
    if (forwarder->cursor != forwarder->saved && now - forwarder->saved_ns >= SAVE_INTERVAL_NS) {
        request.saves = true;
        forwarder->saved = forwarder->cursor;
        forwarder->saved_ns = now;
    }
    return outbox_ask(forwarder->outbox, request, &forwarder->log, lines);
}

// A server that lost its power or its disk may no longer have what it acknowledged.
static int check_cursor(struct forwarder *forwarder)
{
    struct connection *connection = &forwarder->connection;
    AUTO_FREE char *subject = format_string(EVENTS_PREFIX "%s", connection->credentials.name);
    AUTO_NATS_MESSAGE natsMsg *message = NULL;
    int found = connection_fetch_last(connection, EVENTS_STREAM, subject, &message);
    if (found != -ENOENT)
        TRY(found);
    struct batch last;
    if (message && batch_from_message(message, &last) && text_equal(last.log_id, forwarder->log.log_id))
        forwarder->cursor = MIN(forwarder->cursor, last.through);
    // Otherwise it may have expired, and is not wanted again.
    else if (time(NULL) - forwarder->moved_at < (time_t)EVENTS_LEAST_DAYS * SECONDS_PER_DAY)
        forwarder->cursor = 0;
    forwarder->checked_for = connection->made;
    return 0;
}

// Takes lines off the start of *rest. One that no message can hold is left out, and so counts as missing.
static struct batch cut_batch(const struct forwarder *forwarder, const char **rest, const char *end)
{
    size_t most = (size_t)MAX(natsConnection_GetMaxPayload(forwarder->connection.nats), BATCH_HEADER_BYTES) -
                  BATCH_HEADER_BYTES;
    size_t room = MIN(MIN(most, BATCH_BYTES), (size_t)(end - *rest));
    struct batch batch = {.after = forwarder->cursor, .segment = forwarder->log.segment, .lines = *rest};
    memcpy(batch.log_id, forwarder->log.log_id, sizeof batch.log_id);
    if (*rest < end) {
        const char *last_break = memrchr(*rest, '\n', room) ?: rawmemchr(*rest, '\n');
        const char *break_before = memrchr(*rest, '\n', (size_t)(last_break - *rest));
        const char *last_line = break_before ? break_before + 1 : *rest;
        batch.through = strtoull(last_line + strlen(LINE_START), NULL, 10);
        batch.length = (size_t)(last_break + 1 - *rest);
        *rest = last_break + 1;
    }
    if (batch.length > most) {
        say("record %llu is larger than the server's max_payload, and is not forwarded",
            (unsigned long long)batch.through);
        batch.length = 0;
    }
    if (*rest == end)
        batch.through = forwarder->log.through;
    batch.is_continued = *rest < end || forwarder->log.is_continued;
    return batch;
}

// Returns 1 if more of the log is ready.
static int ship_page(struct forwarder *forwarder)
{
    struct connection *connection = &forwarder->connection;
    TRY(connection_ensure(connection));
    if (forwarder->checked_for != connection->made)
        TRY(check_cursor(forwarder));
    AUTO_BUFFER struct buffer page = {0};
    TRY(ask_daemon(forwarder, &page));
    uint64_t before = forwarder->cursor;
    const char *rest = buffer_text(&page), *end = rest + page.length;
    while (forwarder->cursor < forwarder->log.through) {
        struct batch batch = cut_batch(forwarder, &rest, end);
        TRY(batch_store(&batch, connection));
        forwarder->cursor = batch.through;
        forwarder->moved_at = time(NULL);
    }
    return forwarder->cursor > before && forwarder->cursor < forwarder->log.last;
}

static int wait_after(struct forwarder *forwarder, int result)
{
    if (result >= 0) {
        forwarder->refusal_wait_ms = 0;
        return result ? 0 : POLL_INTERVAL_MS;
    }
    if (!connection_is_up(&forwarder->connection))
        return MAX(connection_wait_ms(&forwarder->connection), POLL_INTERVAL_MS);
    return forwarder->refusal_wait_ms =
               MIN(2 * forwarder->refusal_wait_ms + POLL_INTERVAL_MS, LONGEST_WAIT_MS);
}

static void *forward(void *context)
{
    struct forwarder *forwarder = context;
    if (ask_daemon(forwarder, NULL) < 0)
        return NULL;
    forwarder->cursor = forwarder->saved = forwarder->log.cursor;
    forwarder->moved_at = (time_t)forwarder->log.saved_at;
    for (show(forwarder, NULL);;) {
        int result = ship_page(forwarder);
        AUTO_FREE char *problem = result < 0 ? copy_string(error_message()) : NULL;
        if (problem && ask_daemon(forwarder, NULL) < 0)
            return NULL;
        show(forwarder, problem);
        poll(&(struct pollfd){forwarder->outbox}, 1, wait_after(forwarder, result));
    }
}

int forwarder_start(const char *credentials, int outbox)
{
    static struct forwarder forwarder = {.connection.stays_down = true};
    forwarder.outbox = outbox;
    TRY(connection_open(credentials, &forwarder.connection));
    pthread_t thread;
    int error = pthread_create(&thread, NULL, forward, &forwarder);
    return error ? fail(error, "cannot start the forwarder: %s", strerror(error)) : -pthread_detach(thread);
}
