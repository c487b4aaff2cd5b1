// What the dashboard's server and the metrics' have in common.
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>

// Prints the address of a path, and serves GET requests on WEB_LISTENER until the loop ends.
int http_serve(struct event_base *loop, const char *announced_path,
               void (*handle)(struct evhttp_request *request, void *context));
const char *http_path(struct evhttp_request *request);
void http_set_header(struct evhttp_request *request, const char *name, const char *value);
// Sets the type, and tells browsers to keep the answer to themselves.
void http_set_type(struct evhttp_request *request, const char *type);
void http_reply(struct evhttp_request *request, int status, const char *type, const char *text);
void http_refuse(struct evhttp_request *request, int status, const char *reason);

// dashboard.c and metrics.c. Each runs until picket has gone.
int dashboard_serve(struct event_base *loop);
int metrics_serve(struct event_base *loop);

// streams.c
// Reads the feed from now on, and ends the loop at its end.
void streams_start(struct event_base *loop);
// Answers the request. Takes the query's members over.
void streams_open(struct evhttp_request *request, struct evkeyvalq *query);
