#include "fleet/agent.h"

#include <poll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "bundle/envelope.h"
#include "control/link.h"
#include "fleet/bundle_log.h"
#include "fleet/forwarder.h"

// Polls in case an update was missed. Each host adds random jitter of up to the same length.
#define FETCH_INTERVAL_MS 40000
// After a failure, and while running sandboxes are being moved to a new ceiling.
#define SOON_MS 500
#define RESTART_PAUSE_MS 60000

struct agent {
    int channel;
    struct connection connection;
    unsigned connections_seen;
    uint64_t interval_ms, fetch_due_ms, heartbeat_due_ms;
    bool was_refused, has_lost_daemon;
    char *last_error;
};

static uint64_t now_ms(void)
{
    return clock_since_boot() / NS_PER_MS;
}

// A repeated error is printed once.
static void report_error(struct agent *agent)
{
    if (agent->last_error && text_equal(agent->last_error, error_message()))
        return;
    free(agent->last_error);
    agent->last_error = copy_string(error_message());
    say("%s; the host keeps enforcing, and tries again", agent->last_error);
}

static int ask_daemon(struct agent *agent, const struct message *request, struct message *reply)
{
    int result = link_send(agent->channel, request, 0);
    result = result < 0 ? result : link_receive(agent->channel, reply, 0);
    agent->has_lost_daemon |= result < 0;
    return result;
}

// A refusal may be due to a stale replica, a full disk or a key that is about to be trusted.
static void offer(struct agent *agent, const char *bytes, size_t length)
{
    AUTO_MESSAGE struct message request = message_request("bundle");
    AUTO_MESSAGE struct message reply = {0};
    buffer_add(&request.payload, bytes, MIN(length, MAX_BUNDLE_BYTES + 1));
    if (ask_daemon(agent, &request, &reply) < 0)
        return;
    bool is_refused = json_is_true(reply.body, "refused");
    if (json_is_true(reply.body, "changed"))
        agent->heartbeat_due_ms = 0;
    if (is_refused)
        agent->fetch_due_ms = now_ms() + (agent->was_refused ? agent->interval_ms : SOON_MS);
    agent->was_refused = is_refused;
}

static int fetch(struct agent *agent)
{
    AUTO_BUFFER struct buffer value = {0};
    int result = connection_fetch(&agent->connection, POLICY_BUCKET, BUNDLE_KEY, &value);
    if (result < 0 && result != -ENOENT) {
        agent->fetch_due_ms = now_ms() + SOON_MS;
        return result;
    }
    agent->fetch_due_ms = now_ms() + FETCH_INTERVAL_MS + randombytes_uniform(FETCH_INTERVAL_MS);
    if (result == 0)
        offer(agent, value.bytes, value.length);
    return 0;
}

static void take_updates(struct agent *agent)
{
    for (natsMsg *update; (update = connection_next_update(&agent->connection)); natsMsg_Destroy(update))
        if (text_equal(natsMsg_GetSubject(update), POLICY_UPDATE_PREFIX BUNDLE_KEY) &&
            !*nats_message_header(update, "KV-Operation"))
            offer(agent, natsMsg_GetData(update), (size_t)natsMsg_GetDataLength(update));
}

// Only the daemon's answer is sent, so a host whose daemon hangs falls silent.
static int send_heartbeat(struct agent *agent)
{
    AUTO_MESSAGE struct message request = message_request("status");
    AUTO_MESSAGE struct message reply = {0};
    TRY(ask_daemon(agent, &request, &reply));
    forwarder_describe(json_section(reply.body, "forwarding"));
    AUTO_FREE char *text = json_text(reply.body);
    AUTO_FREE char *subject =
        format_string(BUCKET_PREFIX(HOSTS_BUCKET) "%s", agent->connection.credentials.name);
    int result = connection_store(&agent->connection, subject, text, strlen(text));
    bool is_settled = result == 0 && !json_count(reply.body, "pendingSandboxes", 0);
    agent->heartbeat_due_ms = now_ms() + (is_settled ? agent->interval_ms : SOON_MS);
    return result;
}

static int step(struct agent *agent)
{
    take_updates(agent);
    TRY(connection_ensure(&agent->connection));
    if (agent->connections_seen != agent->connection.made)
        agent->fetch_due_ms = agent->heartbeat_due_ms = 0;
    agent->connections_seen = agent->connection.made;
    int fetched = now_ms() >= agent->fetch_due_ms ? fetch(agent) : 0;
    if (now_ms() < agent->heartbeat_due_ms || !connection_is_up(&agent->connection))
        return fetched;
    TRY(send_heartbeat(agent));
    if (fetched == 0)
        free(TAKE(agent->last_error));
    return fetched;
}

static int time_to_wait(const struct agent *agent, bool has_failed)
{
    uint64_t now = now_ms(), due = MIN(agent->fetch_due_ms, agent->heartbeat_due_ms);
    if (!connection_is_up(&agent->connection))
        return connection_wait_ms(&agent->connection) ?: has_failed ? SOON_MS : 0;
    return due > now ? (int)(due - now) : 0;
}

static int begin(struct agent *agent, int log_channel)
{
    AUTO_MESSAGE struct message settings = {0};
    TRY(link_receive(agent->channel, &settings, 0));
    agent->interval_ms = (uint64_t)json_count(settings.body, "heartbeatSeconds", 1) * 1000;
    TRY(connection_open(buffer_text(&settings.payload), &agent->connection));
    connection_want_updates(&agent->connection);
    return forwarder_start(&agent->connection, log_channel);
}

int agent_run(int channel, int log_channel)
{
    struct agent agent = {.channel = channel};
    if (begin(&agent, log_channel) < 0) {
        say("%s", error_message());
        // Wait before exiting: the daemon restarts this program at once, and it would fail the same way.
        poll(&(struct pollfd){channel, POLLIN}, 1, RESTART_PAUSE_MS);
        return 1;
    }
    while (!agent.has_lost_daemon) {
        bool has_failed = step(&agent) < 0 && !agent.has_lost_daemon;
        if (has_failed)
            report_error(&agent);
        struct pollfd watched[] = {{channel, POLLIN}, {agent.connection.wake, POLLIN}};
        agent.has_lost_daemon = agent.has_lost_daemon ||
                                (poll(watched, ARRAY_LENGTH(watched), time_to_wait(&agent, has_failed)) > 0 &&
                                 watched[0].revents);
    }
    free(agent.last_error);
    connection_close(&agent.connection);
    return 0;
}
