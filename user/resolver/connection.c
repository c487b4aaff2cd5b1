// A sandbox's TCP client. It gets one answer at a time, and the next only once that has left, so
// neither a long pipeline nor a client that never reads can pile anything up here.
#include "base/error.h"
#include "resolver/resolver.h"

// For sending a whole query, and for taking a whole reply.
#define PATIENCE_SECONDS 10

struct connection {
    LIST_ENTRY(connection) link;
    struct client client;
    struct bufferevent *stream;
    struct event *deadline; // Not pending during a look-up, which holds a pointer to the connection.
};

void connection_free(struct connection *connection)
{
    struct service *service = connection->client.service;
    LIST_REMOVE(connection, link);
    bufferevent_free(connection->stream);
    event_free(connection->deadline);
    free(connection);
    service_count(service, &service->connection_count, -1);
}

static void restart_deadline(struct connection *connection)
{
    evtimer_add(connection->deadline, &(struct timeval){.tv_sec = PATIENCE_SECONDS});
}

void connection_reply(struct connection *connection, const uint8_t *bytes, size_t length)
{
    if (!length) {
        connection_free(connection);
        return;
    }
    restart_deadline(connection);
    frame_write(connection->stream, bytes, length);
    bufferevent_enable(connection->stream, EV_WRITE);
}

// Runs when bytes have come, and when a reply has left.
static void take_query(struct bufferevent *stream, void *context)
{
    struct connection *connection = context;
    uint8_t bytes[MAX_QUERY_BYTES];
    int length = frame_read(stream, bytes, sizeof bytes);
    if (length == -EAGAIN) {
        bufferevent_enable(stream, EV_READ);
    } else {
        // With the stream off, nothing can end the connection before connection_reply.
        bufferevent_disable(stream, EV_READ | EV_WRITE);
        evtimer_del(connection->deadline);
        // One that is too long counts as empty: it is logged, gets no reply, and so ends the connection.
        lookup_begin(&connection->client, bytes, length < 0 ? 0 : (size_t)length);
    }
}

static void on_end(struct bufferevent *stream, short what, void *context)
{
    connection_free(context);
}

static void on_deadline(evutil_socket_t descriptor, short what, void *context)
{
    connection_free(context);
}

void connection_open(const struct client *accepted)
{
    struct service *service = accepted->service;
    struct connection *connection = allocate(sizeof *connection);
    connection->client = *accepted;
    connection->client.connection = connection;
    connection->deadline = must(evtimer_new(loop, on_deadline, connection));
    connection->stream = must(bufferevent_socket_new(loop, accepted->socket, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(connection->stream, take_query, take_query, on_end, connection);
    bufferevent_enable(connection->stream, EV_READ);
    restart_deadline(connection);
    LIST_INSERT_HEAD(&service->connections, connection, link);
    service_count(service, &service->connection_count, 1);
}
