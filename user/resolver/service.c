// One sandbox's DNS sockets. A sandbox with too much in flight is not read until some of it ends:
// its queries wait in its own sockets, and nobody else's wait at all.
#include "base/files.h"
#include "resolver/resolver.h"

#define MAX_LOOKUPS 128
#define MAX_CONNECTIONS 32
// Past SHARED_WORK look-ups and connections in all, a sandbox gets only GUARANTEED_WORK of each.
// That keeps the descriptors and the messages to the daemon within what it provides for.
#define SHARED_WORK 2048
#define GUARANTEED_WORK 3

#define DATAGRAMS_PER_TURN 16
#define ACCEPT_BACKOFF_US 200000

static LIST_HEAD(, service) services;
static size_t total_work;

static bool has_room(size_t count, size_t most)
{
    return count < GUARANTEED_WORK || (count < most && total_work < SHARED_WORK);
}

static bool is_listener(size_t index)
{
    return index % 2;
}

static void choose_sockets_to_read(struct service *service)
{
    bool takes_queries = has_room(service->lookup_count, MAX_LOOKUPS);
    bool takes_connections =
        has_room(service->connection_count, MAX_CONNECTIONS) && !evtimer_pending(service->backoff, NULL);
    for (size_t index = 0; index < RESOLVER_SOCKETS && service->sockets[index]; index++) {
        if (is_listener(index) ? takes_connections : takes_queries)
            event_add(service->sockets[index], NULL);
        else
            event_del(service->sockets[index]);
    }
}

void service_count(struct service *service, size_t *count, int change)
{
    *count += (size_t)change;
    total_work += (size_t)change;
    choose_sockets_to_read(service);
}

static void on_datagram(evutil_socket_t socket, short what, void *context)
{
    struct service *service = context;
    for (int turn = 0; turn < DATAGRAMS_PER_TURN && has_room(service->lookup_count, MAX_LOOKUPS); turn++) {
        uint8_t bytes[MAX_QUERY_BYTES + 1];
        struct client client = {
            .service = service, .socket = socket, .address_length = sizeof client.address};
        ssize_t length = recvfrom(socket, bytes, sizeof bytes, MSG_DONTWAIT,
                                  (struct sockaddr *)&client.address, &client.address_length);
        if (length < 0)
            break;
        lookup_begin(&client, bytes, (size_t)length);
    }
    choose_sockets_to_read(service);
}

static void on_connection(evutil_socket_t listener, short what, void *context)
{
    struct service *service = context;
    struct client client = {.service = service, .address_length = sizeof client.address};
    client.socket = accept4(listener, (struct sockaddr *)&client.address, &client.address_length,
                            SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client.socket >= 0) {
        connection_open(&client);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        // Out of descriptors or memory. The listener stays readable, so trying at once would spin.
        evtimer_add(service->backoff, &(struct timeval){.tv_usec = ACCEPT_BACKOFF_US});
        choose_sockets_to_read(service);
    }
}

static void on_backoff_end(evutil_socket_t descriptor, short what, void *context)
{
    choose_sockets_to_read(context);
}

struct service *service_find(uint64_t serial)
{
    struct service *service;
    LIST_FOREACH(service, &services, link)
        if (service->serial == serial)
            return service;
    return NULL;
}

void service_add(uint64_t serial, const int *sockets, size_t count)
{
    service_remove(serial);
    struct service *service = allocate(sizeof *service);
    service->serial = serial;
    service->backoff = must(evtimer_new(loop, on_backoff_end, service));
    for (size_t index = 0; index < count; index++)
        service->sockets[index] = must(event_new(loop, sockets[index], EV_READ | EV_PERSIST,
                                                 is_listener(index) ? on_connection : on_datagram, service));
    LIST_INSERT_HEAD(&services, service, link);
    choose_sockets_to_read(service);
}

void service_remove(uint64_t serial)
{
    struct service *service = service_find(serial);
    if (!service)
        return;
    while (!LIST_EMPTY(&service->lookups))
        lookup_free(LIST_FIRST(&service->lookups));
    while (!LIST_EMPTY(&service->connections))
        connection_free(LIST_FIRST(&service->connections));
    for (size_t index = 0; index < RESOLVER_SOCKETS && service->sockets[index]; index++) {
        AUTO_CLOSE int socket = event_get_fd(service->sockets[index]);
        event_free(service->sockets[index]);
    }
    event_free(service->backoff);
    LIST_REMOVE(service, link);
    free(service);
}
