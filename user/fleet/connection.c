#include "fleet/connection.h"

#include <signal.h>
#include <sodium.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "fleet/names.h"

#define FIRST_WAIT_MS 100
#define LONGEST_WAIT_MS 5000
// A server that has vanished without a word is noticed at the third of these.
#define PING_INTERVAL_MS 10000
#define UPDATES_KEPT 16

struct connection admin_connection;

// A pipe of pointers to the messages of subscriptions. Neither end is ever closed, as libnats's threads may
// call back at any time.
static int mailbox[2] = {-1, -1};

static void post(natsMsg *message)
{
    if (write(mailbox[1], &message, sizeof(natsMsg *)) < 0)
        natsMsg_Destroy(message);
}

natsMsg *connection_next_message(void)
{
    natsMsg *message;
    return read(mailbox[0], &message, sizeof(natsMsg *)) > 0 ? message : NULL;
}

// natsSubscription_NextMsg would swallow a stored message that a host has dressed up as a status.
static void on_message(natsConnection *nats, natsSubscription *subscription, natsMsg *message, void *context)
{
    post(message);
}

static void on_update(natsConnection *nats, natsSubscription *subscription, natsMsg *message, void *context)
{
    int bytes = 0;
    ioctl(mailbox[0], FIONREAD, &bytes);
    if ((size_t)bytes / sizeof(natsMsg *) >= UPDATES_KEPT)
        natsMsg_Destroy(connection_next_message());
    post(message);
}

// The subscription ends with its connection, and that has to end a poll too.
static void on_end_of_updates(void *context)
{
    post(NULL);
}

// Without this, libnats prints each one. A request reports the error that kept it from being answered.
static void on_error(natsConnection *nats, natsSubscription *subscription, natsStatus status, void *context)
{
}

// libnats's own text, without the place in its source.
static const char *last_error(natsStatus status)
{
    const char *text = nats_GetLastError(NULL), *place_end = text ? strstr(text, "): ") : NULL;
    return place_end ? place_end + strlen("): ") : natsStatus_GetText(status);
}

static int prepare_process(void)
{
    // libnats adds the system's authorities to the fleet's, and any of them could vouch for an impostor.
    setenv("SSL_CERT_FILE", "/dev/null", 1);
    setenv("SSL_CERT_DIR", "/dev/null", 1);
    signal(SIGPIPE, SIG_IGN);
    return pipe2(mailbox, O_CLOEXEC | O_NONBLOCK) < 0 ? fail_errno("cannot make a pipe") : 0;
}

static void options_free(natsOptions **options)
{
    natsOptions_Destroy(*options);
}

// Each attempt has its own, since libnats forgets the certificates if options that are in use are changed.
static int make_options(const struct fleet_credentials *credentials, const char *server, natsOptions **made)
{
    struct server_address address;
    TRY(server_address_split(server, &address));
    AUTO_FREE char *url = format_string("nats://%s", server);
    natsStatus status = natsOptions_Create(made);
    natsOptions *options = *made;
    status = status ?: natsOptions_SetURL(options, url);
    status = status ?: natsOptions_SetName(options, credentials->name);
    status = status ?: natsOptions_SetAllowReconnect(options, false);
    status = status ?: natsOptions_SetIgnoreDiscoveredServers(options, true);
    status = status ?: natsOptions_SetWriteDeadline(options, 6LL * CONNECTION_TIMEOUT_MS);
    status = status ?: natsOptions_SetPingInterval(options, PING_INTERVAL_MS);
    status = status ?: natsOptions_SetSendAsap(options, true);
    status = status ?: natsOptions_SetErrorHandler(options, on_error, NULL);
    if (credentials->key) {
        status = status ?: natsOptions_SetSecure(options, true);
        status = status ?: natsOptions_SetExpectedHostname(options, address.host);
        status = status ?: natsOptions_SetCATrustedCertificates(options, credentials->authority);
        status =
            status ?: natsOptions_SetCertificatesChain(options, credentials->certificate, credentials->key);
    }
    return status ? fail(EINVAL, "the credentials of %s cannot be used: %s", credentials->name,
                         last_error(status))
                  : 0;
}

static int prepare(struct connection *connection)
{
    if (mailbox[0] < 0)
        TRY(prepare_process());
    connection->wake = mailbox[0];
    const struct fleet_credentials *credentials = &connection->credentials;
    connection->next_server = randombytes_uniform((uint32_t)credentials->servers.count);
    CLEANUP(options_free) natsOptions *trial = NULL;
    return make_options(credentials, credentials->servers.items[0], &trial);
}

int connection_open(const char *text, struct connection *connection)
{
    TRY(fleet_credentials_parse(text, &connection->credentials));
    return prepare(connection);
}

int connection_load_admin(const char *path)
{
    TRY(fleet_credentials_load(path, &admin_connection.credentials));
    if (!admin_connection.credentials.is_admin)
        return fail(EACCES,
                    "these are the credentials of the host %s, which can neither read nor steer the fleet; "
                    "`picket fleet enroll --admin` issues an administrator's",
                    admin_connection.credentials.name);
    return prepare(&admin_connection);
}

int connection_open_admin(const char *path)
{
    TRY(connection_load_admin(path));
    return connection_ensure(&admin_connection);
}

natsStatus connection_subscribe(const char *subject, natsSubscription **made)
{
    return natsConnection_Subscribe(made, admin_connection.nats, subject, on_message, NULL);
}

static const char *explain(natsStatus status)
{
    if (status == NATS_NO_SERVER)
        return "nothing answers there";
    if (status == NATS_TIMEOUT)
        return "it does not finish the handshake";
    // Under TLS 1.3 a refused certificate shows only at the first read or write, whichever loses the race.
    if (status == NATS_PROTOCOL_ERROR || status == NATS_CONNECTION_CLOSED ||
        (status == NATS_IO_ERROR && text_starts_with(last_error(status), "SSL_")))
        return "it broke off the handshake: it is overloaded, or no NATS server, or another fleet's";
    if (status == NATS_CONNECTION_AUTH_FAILED)
        return "it does not know these credentials: they were revoked, or it has not been restarted with the "
               "new members.conf";
    if (status == NATS_SECURE_CONNECTION_WANTED)
        return "it does not offer TLS";
    return last_error(status);
}

static int connect_to(struct connection *connection, const char *server)
{
    connection_drop(connection);
    CLEANUP(options_free) natsOptions *options = NULL;
    TRY(make_options(&connection->credentials, server, &options));
    // After an outage, the server has the whole fleet to greet at once.
    int seconds = CONNECTION_TIMEOUT_MS / 1000 * (connection->failures ? 2 : 1);
    natsStatus status = dial(&connection->nats, options, seconds);
    if (!status && connection->wants_updates) {
        status = natsConnection_Subscribe(&connection->updates, connection->nats, POLICY_UPDATE_PREFIX ">",
                                          on_update, NULL);
        status = status ?: natsSubscription_SetOnCompleteCB(connection->updates, on_end_of_updates, NULL);
    }
    if (!status)
        return 0;
    error_set("%s: %s", server, explain(status));
    connection_drop(connection);
    return -ECONNREFUSED;
}

// Longer each time, and uneven, so that a whole fleet does not come back in the same instant.
static void put_off_next_attempt(struct connection *connection)
{
    uint32_t longest = MIN(FIRST_WAIT_MS << MIN(connection->failures, 8), LONGEST_WAIT_MS);
    uint64_t wait_ms = longest / 2 + randombytes_uniform(longest / 2);
    connection->next_attempt_ns = clock_since_boot() + wait_ms * NS_PER_MS;
    connection->failures++;
}

int connection_ensure(struct connection *connection)
{
    if (connection_is_up(connection))
        return 0;
    if (connection_wait_ms(connection))
        return fail(ECONNREFUSED, "%s", connection->problem.bytes);
    const strings *servers = &connection->credentials.servers;
    buffer_truncate(&connection->problem, 0);
    for (size_t tried = 0; tried < servers->count; tried++) {
        if (connect_to(connection, servers->items[connection->next_server++ % servers->count]) == 0) {
            connection->failures = 0;
            connection->made++;
            return 0;
        }
        buffer_format(&connection->problem, "%s%s", tried ? "; " : "cannot connect to ", error_message());
    }
    put_off_next_attempt(connection);
    return fail(ECONNREFUSED, "%s", connection->problem.bytes);
}

int connection_wait_ms(const struct connection *connection)
{
    uint64_t now = clock_since_boot();
    return now < connection->next_attempt_ns ? (int)((connection->next_attempt_ns - now) / NS_PER_MS) + 1 : 0;
}

bool connection_is_up(const struct connection *connection)
{
    return connection->nats && natsConnection_Status(connection->nats) == NATS_CONN_STATUS_CONNECTED;
}

void connection_drop(struct connection *connection)
{
    natsConnection_Destroy(TAKE(connection->nats));
    natsSubscription_Destroy(TAKE(connection->updates));
}
