// A connection to the fleet's servers, for one thread. It is made anew whenever it is needed and down,
// rather than by libnats, which gives up for good after some errors. It lasts as long as the process.
#pragma once

#include <nats/nats.h>

#include "base/buffer.h"
#include "fleet/credentials.h"

#define CONNECTION_TIMEOUT_MS 5000

struct connection {
    struct fleet_credentials credentials;
    natsConnection *nats; // NULL before the first connection. Each one has its own.
    unsigned made;        // How many times it has connected.
    bool stays_down; // In: a request fails on a broken connection, for a caller that must not miss a new one.
    int timeout_ms;  // In: how long a request waits, if not CONNECTION_TIMEOUT_MS.
    // In: subscribe to what is stored in the policy bucket. An update can be missed, so fetch too: whenever
    // `made` has changed, and now and then.
    bool wants_updates;
    int wake; // For poll: readable once there is a message, or a connection that wants updates has dropped.

    natsSubscription *updates;
    unsigned failures;
    size_t next_server;
    uint64_t next_attempt_ns;
    struct buffer problem; // Why the last attempt failed.
};

// The one that the actions of `picket fleet` use.
extern struct connection admin_connection;

struct nats_header {
    const char *name, *value;
};

#define AUTO_NATS_MESSAGE CLEANUP(nats_message_free)

// Takes the text of a credentials file. It does not connect yet. Call it before starting any thread.
int connection_open(const char *text, struct connection *connection);
// The same for admin_connection, with credentials found as fleet_credentials_load does.
int connection_load_admin(const char *path);
// Does that, and connects.
int connection_open_admin(const char *path);
// Tries each server once, unless it is connected.
// After a failure it fails at once, for the same reason, until connection_wait_ms has passed.
int connection_ensure(struct connection *connection);
int connection_wait_ms(const struct connection *connection);
bool connection_is_up(const struct connection *connection);
// For when a server is there but does not answer. The next attempt starts with another.
void connection_drop(struct connection *connection);

// On admin_connection. The messages of all a process's subscriptions wait in one queue.
natsStatus connection_subscribe(const char *subject, natsSubscription **made);
// The oldest in that queue, or NULL.
natsMsg *connection_next_message(void);

// dial.c: gives each of the server's addresses that long. Too slow a server is NATS_TIMEOUT.
natsStatus dial(natsConnection **nats, natsOptions *options, int seconds);

// connection_requests.c. Each connects if it has to. With no answer it fails with -ETIMEDOUT, and drops
// the connection.
// Calls $JS.API.`call` as the administrator. `request` and `reply` may be NULL. What is missing is -ENOENT.
int connection_call(const char *call, const cJSON *request, cJSON **reply);
// Returns once a stream or a bucket has stored it. `header` may be NULL.
int connection_store(struct connection *connection, const char *subject, const struct nats_header *header,
                     const void *bytes, size_t length);
// The last message that a stream has on a subject, or -ENOENT. Any replica may answer, so it can be stale.
int connection_fetch_last(struct connection *connection, const char *stream, const char *subject,
                          natsMsg **message);

// "" if it has none of that name.
const char *nats_message_header(natsMsg *message, const char *name);
void nats_message_free(natsMsg **message);
