// A connection to the fleet's servers, for one thread. It is made anew whenever it is needed and down,
// rather than by libnats, which gives up for good after some errors.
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
    int wake;        // For poll: readable once there is an update, or the connection has dropped.

    struct mailbox *mailbox;
    natsSubscription *updates;
    bool wants_updates;
    unsigned failures;
    size_t next_server;
    uint64_t next_attempt_ns;
    char *problem; // Why the last attempt failed.
};

#define AUTO_CONNECTION CLEANUP(connection_close)
#define AUTO_NATS_MESSAGE CLEANUP(nats_message_free)

// Takes the text of a credentials file. It does not connect yet. Call it before starting any thread.
int connection_open(const char *text, struct connection *connection);
// The same for an administrator's, found as fleet_credentials_load does.
int connection_load_admin(const char *path, struct connection *connection);
// Does that, and connects.
int connection_open_admin(const char *path, struct connection *connection);
// Tries each server once, unless it is connected. Returns 1 if it has just connected, and 0 if it was.
// After a failure it fails at once, for the same reason, until connection_wait_ms has passed.
int connection_ensure(struct connection *connection);
int connection_wait_ms(const struct connection *connection);
bool connection_is_up(const struct connection *connection);
// For when a server is there but does not answer. The next attempt starts with another.
void connection_drop(struct connection *connection);
void connection_close(struct connection *connection);

// From the next connection on, collects what is stored in the policy bucket. An update can be missed, so
// fetch too: whenever `made` has changed, and now and then.
void connection_want_updates(struct connection *connection);
// The oldest that waits, or NULL; call it until then. Its subject is POLICY_UPDATE_PREFIX and the key.
natsMsg *connection_next_update(struct connection *connection);

// connection_requests.c. Each connects if it has to. With no answer it fails with -ETIMEDOUT, and drops
// the connection.
int connection_request(struct connection *connection, natsMsg *request, natsMsg **reply);
// Calls $JS.API.`call`, which hosts cannot. `request` and `reply` may be NULL. What is missing is -ENOENT.
int connection_call(struct connection *connection, const char *call, const cJSON *request, cJSON **reply);
// Returns once a stream or a bucket has stored it.
int connection_store(struct connection *connection, const char *subject, const void *bytes, size_t length);
int connection_store_message(struct connection *connection, natsMsg *message);
// The last message that a stream has on a subject, or -ENOENT. Any replica may answer, so it can be stale.
int connection_fetch_last(struct connection *connection, const char *stream, const char *subject,
                          natsMsg **message);
// The same for a bucket's key. Appends the value.
int connection_fetch(struct connection *connection, const char *bucket, const char *key,
                     struct buffer *value);

natsMsg *nats_message_new(const char *subject, const void *bytes, size_t length);
// "" if it has none of that name.
const char *nats_message_header(natsMsg *message, const char *name);
void nats_message_free(natsMsg **message);
