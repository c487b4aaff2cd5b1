// The resolver's state: the sandboxes it serves, their TCP clients and their look-ups in flight.
#pragma once

#include <event2/event.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "control/resolver_protocol.h"
#include "resolver/packet.h"

// No honest question comes near this.
#define MAX_QUERY_BYTES 4096

extern struct event_base *loop;

struct service {
    LIST_ENTRY(service) link;
    uint64_t serial;
    struct event *sockets[RESOLVER_SOCKETS]; // In the order of RESOLVER_ADD; the last two may be NULL.
    struct event *backoff;
    LIST_HEAD(, connection) connections;
    LIST_HEAD(, lookup) lookups;
    size_t connection_count, lookup_count;
};

// Where a reply goes.
struct client {
    struct service *service;
    struct connection *connection; // NULL for a datagram, which is answered through `socket`.
    int socket;
    struct sockaddr_storage address;
    socklen_t address_length;
};

// main.c. Returns false if the daemon has too much unread.
bool channel_send(const struct resolver_message *message);

// service.c
// Takes the sockets over.
void service_add(uint64_t serial, const int *sockets, size_t count);
void service_remove(uint64_t serial);
struct service *service_find(uint64_t serial);
// Adds `change` to one of the service's two counts, and stops or resumes reading to match.
void service_count(struct service *service, size_t *count, int change);

// connection.c
void connection_open(const struct client *accepted);
// Called once for each query. A length of 0 ends the connection.
void connection_reply(struct connection *connection, const uint8_t *bytes, size_t length);
void connection_free(struct connection *connection);

// lookup.c
void lookup_begin(const struct client *client, const uint8_t *bytes, size_t length);
// Takes the daemon's answer to a look-up's message.
void lookup_continue(const struct resolver_message *message);
// `answer` is NULL if no server gave a usable one. The exchange is already freed.
void lookup_take_answer(struct lookup *lookup, const ldns_pkt *answer);
void lookup_free(struct lookup *lookup);

// upstream.c. Calls lookup_take_answer once, and never before returning. `name` must outlive the exchange.
struct exchange *exchange_start(const ldns_rdf *name, ldns_rr_type type, struct lookup *lookup);
void exchange_free(struct exchange *exchange);
