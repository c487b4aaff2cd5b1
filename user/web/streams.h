// Server-sent events: each open page gets its view at once, and again whenever the log has changed.
#pragma once

#include "web/feed.h"
#include "web/http.h"

// Reads the feed from now on, and ends the loop at its end.
void streams_start(struct event_base *loop);
// Answers the request. Takes the query's members over.
void streams_open(struct evhttp_request *request, struct evkeyvalq *query);
