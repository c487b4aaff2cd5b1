// `picket-fleet read`.
#include <limits.h>
#include <poll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/helper.h"
#include "base/text.h"
#include "control/fleet_protocol.h"
#include "fleet/admin.h"
#include "fleet/batch.h"
#include "fleet/names.h"
#include "fleet/scan.h"

#define OUTPUT_BYTES (64 << 10)
#define RETRY_MS 100
// Long enough for a cluster to elect new leaders.
#define PATIENCE_NS (30 * NS_PER_SECOND)

struct reading {
    struct scan scan;
    struct buffer lines; // Yet to be printed.
    bool follows, qualifies, has_begun, has_warned;
    const char *state;         // As last noted, or "".
    uint64_t failing_since_ns; // Or 0.
};

static int flush(struct reading *reading)
{
    TRY(descriptor_write(STDOUT_FILENO, reading->lines.bytes, reading->lines.length));
    buffer_truncate(&reading->lines, 0);
    return 0;
}

static int note(struct reading *reading, const char *state, const char *reason)
{
    if (text_equal(state, reading->state))
        return 0;
    reading->state = state;
    buffer_format(&reading->lines, READER_NOTE "%s\"", state);
    if (reason) {
        buffer_add_string(&reading->lines, ",\"reason\":");
        text_add_json(&reading->lines, reason, strlen(reason));
    }
    buffer_add_string(&reading->lines, "}\n");
    return flush(reading);
}

// Returns 0 if it is worth trying again.
static int bear(struct reading *reading, int failure)
{
    if (failure == -ENOENT && !reading->has_begun)
        return fail(ENOENT, "the server has no stream of events; `picket fleet setup` makes it");
    uint64_t now = clock_since_boot();
    reading->failing_since_ns = reading->failing_since_ns ?: now;
    bool waits_for_ever = reading->follows && reading->has_begun;
    if (failure == -EPIPE || failure == -EACCES ||
        (!waits_for_ever && now - reading->failing_since_ns > PATIENCE_NS))
        return failure;
    TRY(waits_for_ever ? note(reading, READER_OFFLINE, error_message()) : 0);
    int wait_ms = MAX(RETRY_MS, connection_wait_ms(&admin_connection));
    return poll(&(struct pollfd){STDOUT_FILENO}, 1, wait_ms) > 0 ? fail(EPIPE, "nobody is reading") : 0;
}

// Returns 1 at the end.
static int read_some(struct reading *reading)
{
    struct scan *scan = &reading->scan;
    AUTO_NATS_MESSAGE natsMsg *message = NULL;
    int result = scan_next(scan, &message);
    if (result < 0)
        return bear(reading, result);
    reading->has_begun = true;
    if (scan->is_nearly_full && !reading->has_warned)
        say("warning: the stream is nearly full, and hosts hold their records back when it is; `picket fleet "
            "setup --max-gib` gives it more room");
    reading->has_warned |= scan->is_nearly_full;
    if (message) {
        reading->failing_since_ns = 0;
        reassembly_take(message, scan->position_ns, reading->qualifies, &reading->lines);
    }
    if (scan_is_current(scan))
        TRY(note(reading, READER_CURRENT, NULL));
    if (reading->lines.length >= OUTPUT_BYTES || !scan_has_more(scan))
        TRY(flush(reading));
    return scan_is_current(scan) && !reading->follows;
}

static int read_all(const struct fleet_args *args, struct reading *reading)
{
    const char *host = args_value(args, "host");
    TRY(host ? fleet_name_check(host) : 0);
    AUTO_FREE char *subject = host ? format_string(EVENTS_PREFIX "%s", host) : NULL;
    reading->scan = (struct scan){EVENTS_STREAM, subject, .watched = STDOUT_FILENO};
    TRY(args_number(args, "since", 0, LLONG_MAX / 1000, &reading->scan.since_us));
    TRY(connection_load_admin(args_value(args, "credentials")));
    TRY(helper_drop_privileges());
    TRY(connection_ensure(&admin_connection));
    int result;
    while ((result = read_some(reading)) == 0)
        ;
    return MIN(result, 0);
}

int fleet_read(const struct fleet_args *args)
{
    static struct reading reading = {.state = ""};
    reading.follows = args_value(args, "follow");
    reading.qualifies = args_value(args, "qualify");
    if (read_all(args, &reading) < 0)
        note(&reading, READER_FAILED, error_message());
    return 0;
}
