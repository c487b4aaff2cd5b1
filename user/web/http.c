#include "web/http.h"

#include <event2/listener.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "control/web_protocol.h"

// A filter can hold a long path, three times as long once it is encoded.
#define MAX_HEADER_BYTES (64 << 10)
#define TIMEOUT_SECONDS 10

static void resume_accepting(evutil_socket_t descriptor, short what, void *listener)
{
    evconnlistener_enable(listener);
}

// Out of descriptors, most likely. Trying again at once would spin until a client left.
static void pause_accepting(struct evconnlistener *listener, void *context)
{
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting, listener,
                    &(struct timeval){.tv_usec = 200000});
}

// Prints the line "http://ADDRESS:PORT" and `rest`.
static int announce(const char *rest)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(WEB_LISTENER, (struct sockaddr *)&address, &length) < 0 ||
        getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return fail(EINVAL, "the socket has no address");
    printf(address.ss_family == AF_INET6 ? "http://[%s]:%s%s\n" : "http://%s:%s%s\n", host, port, rest);
    return fflush(stdout) == 0 ? 0 : fail_errno("cannot print the address");
}

int http_serve(struct event_base *loop, const char *announced_path,
               void (*handle)(struct evhttp_request *request, void *context))
{
    struct evhttp *server = must(evhttp_new(loop));
    evhttp_set_allowed_methods(server, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(server, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(server, 0);
    evhttp_set_timeout(server, TIMEOUT_SECONDS);
    evhttp_set_gencb(server, handle, NULL);
    struct evhttp_bound_socket *bound = evhttp_accept_socket_with_handle(server, WEB_LISTENER);
    if (!bound)
        return fail_errno("cannot accept connections");
    evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), pause_accepting);
    TRY(announce(announced_path));
    return event_base_dispatch(loop) < 0 ? fail(EIO, "the event loop failed") : 0;
}

const char *http_path(struct evhttp_request *request)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    return path ? path : "";
}

void http_set_header(struct evhttp_request *request, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

void http_set_type(struct evhttp_request *request, const char *type)
{
    http_set_header(request, "Content-Type", type);
    http_set_header(request, "X-Content-Type-Options", "nosniff");
    http_set_header(request, "Cache-Control", "no-store");
    http_set_header(request, "Referrer-Policy", "no-referrer");
    http_set_header(request, "Cross-Origin-Resource-Policy", "same-origin");
}

void http_reply(struct evhttp_request *request, int status, const char *type, const char *text)
{
    http_set_type(request, type);
    evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    evhttp_send_reply(request, status, NULL, NULL);
}

void http_refuse(struct evhttp_request *request, int status, const char *reason)
{
    AUTO_FREE char *line = format_string("picket: %s\n", reason);
    http_set_header(request, "Connection", "close");
    http_reply(request, status, "text/plain; charset=utf-8", line);
}
