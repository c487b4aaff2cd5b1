#include "fleet/agent.h"

#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/helper.h"
#include "base/text.h"
#include "bundle/envelope.h"
#include "control/link.h"
#include "fleet/forwarder.h"
#include "fleet/names.h"

// Polls in case an update was missed. Each host adds random jitter of up to the same length.
#define FETCH_INTERVAL_MS 40000
// After a failure, and while running sandboxes are being moved to a new ceiling.
#define SOON_MS 500
#define RESTART_PAUSE_MS 60000

struct agent {
    struct connection connection;
    unsigned connections_seen;
    uint64_t interval_ms, fetch_due_ms, heartbeat_due_ms;
    bool was_refused;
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

// Ends the process if the daemon has gone.
static cJSON *ask_daemon(const struct message *request)
{
    AUTO_MESSAGE struct message reply = {0};
    if (link_send(HELPER_CHANNEL, request, 0) < 0 || link_receive(HELPER_CHANNEL, &reply, 0) < 0)
        _exit(0);
    return TAKE(reply.body);
}

// A refusal may be due to a stale replica, a full disk or a key that is about to be trusted.
static void offer(struct agent *agent, natsMsg *stored)
{
    if (*nats_message_header(stored, "KV-Operation"))
        return;
    AUTO_MESSAGE struct message request = message_request("bundle");
    size_t length = (size_t)natsMsg_GetDataLength(stored);
    buffer_add(&request.payload, natsMsg_GetData(stored), MIN(length, MAX_BUNDLE_BYTES + 1));
    AUTO_JSON cJSON *reply = ask_daemon(&request);
    bool is_refused = json_is_true(reply, "refused");
    if (json_is_true(reply, "changed"))
        agent->heartbeat_due_ms = 0;
    if (is_refused)
        agent->fetch_due_ms = now_ms() + (agent->was_refused ? agent->interval_ms : SOON_MS);
    agent->was_refused = is_refused;
}

static int fetch(struct agent *agent)
{
    AUTO_NATS_MESSAGE natsMsg *stored = NULL;
    int result =
        connection_fetch_last(&agent->connection, BUCKET_STREAM(POLICY_BUCKET), BUNDLE_SUBJECT, &stored);
    if (result < 0 && result != -ENOENT) {
        agent->fetch_due_ms = now_ms() + SOON_MS;
        return result;
    }
    agent->fetch_due_ms = now_ms() + FETCH_INTERVAL_MS + randombytes_uniform(FETCH_INTERVAL_MS);
    if (result == 0)
        offer(agent, stored);
    return 0;
}

static void take_updates(struct agent *agent)
{
    for (natsMsg *update; (update = connection_next_message()); natsMsg_Destroy(update))
        if (text_equal(natsMsg_GetSubject(update), POLICY_UPDATE_PREFIX BUNDLE_KEY))
            offer(agent, update);
}

// Only the daemon's answer is sent, so a host whose daemon hangs falls silent.
static int send_heartbeat(struct agent *agent)
{
    AUTO_MESSAGE struct message request = message_request("status");
    AUTO_JSON cJSON *heartbeat = ask_daemon(&request);
    forwarder_describe(json_section(heartbeat, "forwarding"));
    AUTO_FREE char *text = json_text(heartbeat);
    AUTO_FREE char *subject =
        format_string(BUCKET_PREFIX(HOSTS_BUCKET) "%s", agent->connection.credentials.name);
    int result = connection_store(&agent->connection, subject, NULL, text, strlen(text));
    bool is_settled = result == 0 && !json_count(heartbeat, "pendingSandboxes", 0);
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

static int begin(struct agent *agent)
{
    AUTO_MESSAGE struct message settings = {0};
    TRY(link_receive(HELPER_CHANNEL, &settings, 0));
    agent->interval_ms = (uint64_t)json_count(settings.body, "heartbeatSeconds", 1) * 1000;
    TRY(connection_open(buffer_text(&settings.payload), &agent->connection));
    agent->connection.wants_updates = true;
    return forwarder_start(buffer_text(&settings.payload), LINK_LOG_CHANNEL);
}

int agent_run(void)
{
    struct agent agent = {0};
    if (begin(&agent) < 0) {
        say("%s", error_message());
        // Wait before exiting: the daemon restarts this program at once, and it would fail the same way.
        poll(&(struct pollfd){HELPER_CHANNEL, POLLIN}, 1, RESTART_PAUSE_MS);
        return 1;
    }
    for (;;) {
        bool has_failed = step(&agent) < 0;
        if (has_failed)
            report_error(&agent);
        struct pollfd watched[] = {{HELPER_CHANNEL, POLLIN}, {agent.connection.wake, POLLIN}};
        if (poll(watched, ARRAY_LENGTH(watched), time_to_wait(&agent, has_failed)) > 0 && watched[0].revents)
            return 0;
    }
}
