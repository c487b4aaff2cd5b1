// Hands Prometheus the text that picket gets from the daemon.
#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "web/http.h"

#define MAX_WAITING 64

static VECTOR(struct evhttp_request *) waiting; // For the one answer that is on its way.
static struct buffer answer;

static void on_request(struct evhttp_request *request, void *context)
{
    if (!text_equal(http_path(request), "/metrics"))
        http_refuse(request, HTTP_NOTFOUND, "the metrics are at /metrics");
    else if (waiting.count == MAX_WAITING || (!waiting.count && write(STDIN_FILENO, "?", 1) != 1))
        http_refuse(request, HTTP_SERVUNAVAIL, "the daemon is not answering");
    else
        vector_push(&waiting, request);
}

static void on_answer(evutil_socket_t channel, short what, void *loop)
{
    char chunk[4096];
    ssize_t length = TEMP_FAILURE_RETRY(read(channel, chunk, sizeof chunk));
    if (length <= 0) {
        event_base_loopbreak(loop);
        return;
    }
    buffer_add(&answer, chunk, (size_t)length);
    if (chunk[length - 1])
        return;
    vector_each(request, &waiting)
        http_reply(*request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", answer.bytes);
    waiting.count = 0;
    buffer_truncate(&answer, 0);
}

int metrics_serve(struct event_base *loop)
{
    event_add(must(event_new(loop, STDIN_FILENO, EV_READ | EV_PERSIST, on_answer, loop)), NULL);
    return http_serve(loop, "/metrics", on_request);
}
