// Server-sent events: each open page gets its view at once, and again whenever the log has changed.
#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "web/http.h"
#include "web/view.h"

#define MAX_STREAMS 32
#define LEAST_PAUSE_NS (200 * NS_PER_MS)
// Making views takes at most a fifth of the time, which leaves the rest for reading.
#define PAUSE_FACTOR 4

struct stream {
    struct evhttp_request *request; // NULL while the place is free.
    struct evkeyvalq query;         // Holds the filter's texts.
    struct web_filter filter;
    bool is_stale;
};

static struct feed feed;
static struct stream streams[MAX_STREAMS];
static struct event *refresh;
static uint64_t pause_ns = LEAST_PAUSE_NS;

static int parse_number(struct evkeyvalq *query, const char *key, int64_t *number)
{
    const char *text = evhttp_find_header(query, key);
    if (text && (!*text || text[strspn(text, "0123456789")] || strlen(text) > 18))
        return fail(EINVAL, "\"%s\" must be a whole number", key);
    *number = text ? strtoll(text, NULL, 10) : 0;
    return 0;
}

static int parse_outcomes(const char *text, unsigned *outcomes)
{
    *outcomes = !text || text_equal(text, "failures") ? FAILURE_OUTCOMES
                : text_equal(text, "all")             ? ALL_OUTCOMES
                                                      : 0;
    for (enum outcome outcome = 0; text && outcome < OUTCOME_COUNT; outcome++)
        *outcomes |= text_equal(text, outcome_names[outcome]) ? 1U << outcome : 0;
    return *outcomes ? 0 : fail(EINVAL, "\"show\" must be failures, all, or an outcome such as denied");
}

static int parse_filter(struct evkeyvalq *query, struct web_filter *filter)
{
    const char *search = evhttp_find_header(query, "search"), *order = evhttp_find_header(query, "order");
    *filter = (struct web_filter){.search = search && *search ? search : NULL,
                                  .oldest_first = order && text_equal(order, "oldest")};
    for (enum field field = 0; field < KEY_FIELD_COUNT; field++)
        filter->labels[field] = evhttp_find_header(query, field_names[field]);
    int64_t offset;
    TRY(parse_number(query, "from", &filter->from_us));
    TRY(parse_number(query, "until", &filter->until_us));
    TRY(parse_number(query, "offset", &offset));
    filter->offset = (size_t)offset;
    return parse_outcomes(evhttp_find_header(query, "show"), &filter->outcomes);
}

static struct bufferevent *socket_of(const struct stream *stream)
{
    return evhttp_connection_get_bufferevent(evhttp_request_get_connection(stream->request));
}

static void send_view(struct stream *stream)
{
    AUTO_JSON cJSON *view = view_make(&feed, &stream->filter);
    AUTO_FREE char *text = json_text(view);
    struct evbuffer *chunk = must(evbuffer_new());
    evbuffer_add_printf(chunk, "data: %s\n\n", text);
    evhttp_send_reply_chunk(stream->request, chunk);
    evbuffer_free(chunk);
    stream->is_stale = false;
}

static void plan_refresh(void)
{
    if (!evtimer_pending(refresh, NULL))
        event_add(refresh, &(struct timeval){.tv_sec = (time_t)(pause_ns / NS_PER_SECOND),
                                             .tv_usec = (suseconds_t)(pause_ns % NS_PER_SECOND / 1000)});
}

// A page that has not taken its last view waits, so nothing piles up for it.
static void on_refresh(evutil_socket_t descriptor, short what, void *context)
{
    uint64_t began = clock_since_boot();
    bool some_wait = false;
    for (struct stream *stream = streams; stream < streams + MAX_STREAMS; stream++) {
        if (!stream->request || !stream->is_stale)
            continue;
        if (evbuffer_get_length(bufferevent_get_output(socket_of(stream))))
            some_wait = true;
        else
            send_view(stream);
    }
    uint64_t took = clock_since_boot() - began;
    pause_ns = MAX(LEAST_PAUSE_NS, took * PAUSE_FACTOR);
    if (some_wait)
        plan_refresh();
}

static void on_feed(evutil_socket_t descriptor, short what, void *loop)
{
    if (!feed_read(&feed))
        event_base_loopbreak(loop);
    for (struct stream *stream = streams; stream < streams + MAX_STREAMS; stream++)
        stream->is_stale = true;
    plan_refresh();
}

// libevent leaves an unfinished reply to us, without its connection. Ending it frees it.
static void on_closed(struct evhttp_connection *connection, void *context)
{
    struct stream *stream = context;
    if (!evhttp_request_get_connection(stream->request))
        evhttp_send_reply_end(stream->request);
    evhttp_clear_headers(&stream->query);
    stream->request = NULL;
}

void streams_open(struct evhttp_request *request, struct evkeyvalq *query)
{
    struct stream *stream = streams;
    while (stream < streams + MAX_STREAMS && stream->request)
        stream++;
    if (stream == streams + MAX_STREAMS) {
        http_refuse(request, HTTP_SERVUNAVAIL, "the limit of 32 open pages is reached");
        return;
    }
    if (parse_filter(query, &stream->filter) < 0) {
        http_refuse(request, HTTP_BADREQUEST, error_message());
        return;
    }
    stream->request = request;
    TAILQ_INIT(&stream->query);
    TAILQ_CONCAT(&stream->query, query, next);
    evhttp_connection_set_closecb(evhttp_request_get_connection(request), on_closed, stream);
    http_set_type(request, "text/event-stream");
    evhttp_send_reply_start(request, HTTP_OK, NULL);
    send_view(stream);
    // A page has nothing more to say, for as long as it likes. Reading shows when it has gone.
    bufferevent_set_timeouts(socket_of(stream), NULL, &(struct timeval){.tv_sec = 60});
    bufferevent_setwatermark(socket_of(stream), EV_READ, 0, 4096);
    bufferevent_enable(socket_of(stream), EV_READ);
}

void streams_start(struct event_base *loop)
{
    feed_init(&feed);
    refresh = must(evtimer_new(loop, on_refresh, NULL));
    event_add(must(event_new(loop, STDIN_FILENO, EV_READ | EV_PERSIST, on_feed, loop)), NULL);
}
