// Uses a pull consumer that needs no acknowledgements. Any doubt about it is met by making another.
#include "fleet/scan.h"

#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "event/record.h"

// These bound the memory. The second is more than any one message.
#define PULL_MESSAGES 2000
#define PULL_BYTES (16 << 20)
#define PULL_EXPIRY_NS NS_PER_SECOND
// A cluster may give the consumer to a node that is down, so the first waits are short.
#define FIRST_WAIT_MS 1000
#define MOST_TIMEOUTS 30
#define CONSUMER_EXPIRY_NS (30 * NS_PER_SECOND)
#define NEARLY_FULL 0.95
#define ELECTION_NS (20 * NS_PER_SECOND)
#define RETRY_US 200000
#define ACK_PREFIX "$JS.ACK."

void scan_forget_consumer(struct scan *scan)
{
    natsSubscription_Destroy(TAKE(scan->subscription));
    natsInbox_Destroy(TAKE(scan->inbox));
    free(TAKE(scan->consumer));
    scan->delivered = scan->expected = 0;
}

static int patience_ms(const struct scan *scan)
{
    return FIRST_WAIT_MS * (int)(1 + MIN(scan->timeouts, MOST_TIMEOUTS));
}

static int call(struct scan *scan, const char *verb, const cJSON *request, cJSON **reply)
{
    AUTO_FREE char *name = format_string("%s.%s", verb, scan->stream);
    admin_connection.timeout_ms = patience_ms(scan);
    int result = connection_call(name, request, reply);
    admin_connection.timeout_ms = 0;
    return result;
}

// The leader is asked, since the consumer may be put on a replica that is behind.
static int find_goal(struct scan *scan)
{
    AUTO_JSON cJSON *info = NULL;
    TRY(call(scan, "STREAM.INFO", NULL, &info));
    const cJSON *state = json_member(info, "state"), *cluster = json_member(info, "cluster");
    if (json_member(cluster, "replicas") && !json_member(cluster, "leader"))
        return fail(EAGAIN, "the stream has no leader: most of the servers may be down");
    long long room = json_count(json_member(info, "config"), "max_bytes", 0);
    scan->is_nearly_full = room && (double)json_count(state, "bytes", 0) > NEARLY_FULL * (double)room;
    uint64_t last = (uint64_t)json_count(state, "last_seq", 0);
    if (last < scan->position)
        scan->position = scan->position_ns = 0;
    last = json_count(state, "messages", 0) ? last : 0;
    if (last && scan->subject) {
        AUTO_JSON cJSON *request = json_object();
        AUTO_JSON cJSON *reply = NULL;
        json_set_string(request, "last_by_subj", scan->subject);
        int found = call(scan, "STREAM.MSG.GET", request, &reply);
        if (found != -ENOENT)
            TRY(found);
        last = (uint64_t)json_count(json_member(reply, "message"), "seq", 0);
    }
    scan->goal = scan->has_goal ? MIN(scan->goal, last) : last;
    scan->has_goal = true;
    return 0;
}

static cJSON *describe_consumer(const struct scan *scan)
{
    cJSON *request = json_object(), *config = json_section(request, "config");
    json_set_string(request, "stream_name", scan->stream);
    json_set_string(config, "ack_policy", "none");
    json_set_string(config, "filter_subject", scan->subject);
    json_set_count(config, "inactive_threshold", CONSUMER_EXPIRY_NS);
    json_set_count(config, "num_replicas", 1);
    json_set_bool(config, "mem_storage", true);
    if (scan->position_ns || !scan->since_us) {
        // The last message once more, to see that it is still the same one.
        json_set_string(config, "deliver_policy", "by_start_sequence");
        json_set_count(config, "opt_start_seq", (long long)MAX(scan->position, 1));
    } else {
        json_set_string(config, "deliver_policy", "by_start_time");
        record_set_time(config, "opt_start_time", (uint64_t)scan->since_us * 1000);
    }
    return request;
}

static int make_consumer(struct scan *scan)
{
    TRY(find_goal(scan));
    AUTO_JSON cJSON *request = describe_consumer(scan);
    AUTO_JSON cJSON *reply = NULL;
    TRY(call(scan, "CONSUMER.CREATE", request, &reply));
    if (!scan->position_ns)
        scan->position = (uint64_t)json_count(json_member(reply, "delivered"), "stream_seq", 0);
    natsStatus status = natsInbox_Create(&scan->inbox);
    status = status ?: connection_subscribe(scan->inbox, &scan->subscription);
    if (status)
        return fail(ECONNREFUSED, "cannot subscribe: %s", natsStatus_GetText(status));
    scan->consumer = copy_string(json_string(reply, "name", ""));
    return 0;
}

static int pull(struct scan *scan)
{
    AUTO_FREE char *subject = format_string("$JS.API.CONSUMER.MSG.NEXT.%s.%s", scan->stream, scan->consumer);
    AUTO_FREE char *request = format_string("{\"batch\":%d,\"max_bytes\":%d,\"expires\":%llu}", PULL_MESSAGES,
                                            PULL_BYTES, PULL_EXPIRY_NS);
    scan->expected = PULL_MESSAGES;
    if (natsConnection_PublishRequestString(admin_connection.nats, subject, scan->inbox, request) != NATS_OK)
        return fail(ECONNREFUSED, "the connection to the server broke");
    return 0;
}

static int await_message(struct scan *scan, natsMsg **message)
{
    for (int waited = 0; !(*message = connection_next_message()); waited += 100) {
        if (!connection_is_up(&admin_connection) ||
            waited > (int)(PULL_EXPIRY_NS / NS_PER_MS) + patience_ms(scan)) {
            connection_drop(&admin_connection);
            return fail(ETIMEDOUT, "the server has stopped answering");
        }
        struct pollfd watched[] = {{scan->watched}, {admin_connection.wake, POLLIN}};
        if (poll(watched, ARRAY_LENGTH(watched), 100) > 0 && watched[0].revents)
            return fail(EPIPE, "nobody is reading");
    }
    return 0;
}

static int take_status(struct scan *scan, natsMsg *status)
{
    if (!text_equal(natsMsg_GetSubject(status), scan->inbox))
        return 0;
    const char *code = nats_message_header(status, "Status"),
               *text = nats_message_header(status, "Description");
    bool has_expired = text_equal(code, "408");
    if (!has_expired && !strstr(text, "MaxBytes"))
        return fail(EAGAIN, "the server has ended the reading: %.20s %.100s", code, text);
    // What it waits for may have been removed meanwhile.
    if (has_expired && scan->expected == PULL_MESSAGES && !scan_is_current(scan))
        return fail(EAGAIN, "the stream's last messages do not come");
    scan->expected = 0;
    return 0;
}

// The server's reply subject is ACK_PREFIX and STREAM.CONSUMER.TIMES.NUMBER.DELIVERED.TIME.PENDING.
// Returns 1 for a message that is new.
static int take_delivery(struct scan *scan, const char *reply)
{
    AUTO_FREE char *prefix = format_string(ACK_PREFIX "%s.%s.", scan->stream, scan->consumer);
    if (!text_starts_with(reply, prefix))
        return 0;
    uint64_t numbers[4];
    char *rest = (char *)reply + strlen(prefix) - 1;
    for (size_t index = 0; index < ARRAY_LENGTH(numbers); index++)
        numbers[index] = *rest ? strtoull(rest + 1, &rest, 10) : 0;
    uint64_t position = numbers[1], delivered = numbers[2], time_ns = numbers[3];
    if (delivered != ++scan->delivered)
        return fail(EAGAIN, "a message was lost on its way from the server");
    scan->expected -= scan->expected > 0;
    bool is_repeat = position == scan->position;
    if (is_repeat && time_ns != scan->position_ns) {
        scan->position = scan->position_ns = 0;
        return fail(EAGAIN, "the server has lost messages, and is read again from the start");
    }
    scan->position = position;
    scan->position_ns = time_ns;
    return !is_repeat;
}

static int step(struct scan *scan, natsMsg **message)
{
    if (!scan->consumer)
        return make_consumer(scan);
    if (!scan->expected)
        TRY(pull(scan));
    AUTO_NATS_MESSAGE natsMsg *arrived = NULL;
    TRY(await_message(scan, &arrived));
    const char *reply = natsMsg_GetReply(arrived);
    int is_new = reply && *reply ? take_delivery(scan, reply) : take_status(scan, arrived);
    TRY(is_new);
    *message = is_new ? TAKE(arrived) : NULL;
    return 0;
}

int scan_next(struct scan *scan, natsMsg **message)
{
    int result = step(scan, message);
    scan->timeouts = *message ? 0 : scan->timeouts + (result == -ETIMEDOUT);
    if (result < 0)
        scan_forget_consumer(scan);
    return result;
}

int scan_next_in_bucket(struct scan *scan, natsMsg **message)
{
    uint64_t deadline = clock_since_boot() + ELECTION_NS;
    for (;; usleep(RETRY_US)) {
        int result = scan_next(scan, message);
        if (result == -ENOENT)
            return fail(ENOENT, "%s; `picket fleet setup` makes the buckets", error_message());
        if ((result != -EAGAIN && result != -ETIMEDOUT) || clock_since_boot() > deadline)
            return result == -EAGAIN ? -ETIMEDOUT : result;
    }
}

bool scan_is_current(const struct scan *scan)
{
    return scan->consumer && scan->position >= scan->goal;
}

bool scan_has_more(const struct scan *scan)
{
    return scan->consumer && poll(&(struct pollfd){admin_connection.wake, POLLIN}, 1, 0) > 0;
}
