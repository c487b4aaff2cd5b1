#include <unistd.h>

#include "base/error.h"
#include "cli/flags.h"
#include "cli/recordings.h"
#include "control/client.h"
#include "control/records.h"
#include "event/timestamp.h"

#define POLL_INTERVAL_US 100000

struct watching {
    const char *sandbox; // Or NULL for all.
    long long since_us;
    size_t starts, ends; // A name can be that of several.
};

static void print_record(const cJSON *record, const char *line, void *context)
{
    struct watching *watching = context;
    if (!watching->since_us || record_time(record, "ts") >= watching->since_us)
        json_print_text(line);
    watching->starts += record_is(record, "sandbox", "start");
    watching->ends += record_is(record, "sandbox", "end");
}

static bool keeps_watching(enum feed_state state, void *context)
{
    const struct watching *watching = context;
    bool is_over = watching->sandbox && watching->ends && watching->ends >= watching->starts;
    return fflush(stdout) == 0 && !(is_over && state == FEED_CURRENT);
}

static int events(const struct invocation *invocation)
{
    struct watching watching = {operand(invocation, 0)};
    struct log_visitor visitor = {print_record, &watching};
    TRY(flag_time(invocation, "since", &watching.since_us));
    if (has_flag(invocation, "fleet")) {
        struct feed_options options = {.follows = has_flag(invocation, "follow"),
                                       .keeps_ids = true,
                                       .since_us = watching.sandbox ? 0 : watching.since_us,
                                       .pause = keeps_watching};
        return recordings_visit_fleet(invocation, watching.sandbox, options, &visitor);
    }
    AUTO_PLACE struct log_place place = {0};
    TRY(records_find(watching.sandbox, &place));
    TRY(records_visit(&place, true, &visitor));
    while (has_flag(invocation, "follow") && !(place.sandbox && watching.ends) && fflush(stdout) == 0) {
        usleep(POLL_INTERVAL_US);
        // Not started from here: whoever stopped the daemon meant to. The next carries on with the same log.
        int result = client_daemon_is_up() ? records_visit(&place, false, &visitor) : 0;
        if (result != -ECONNREFUSED && result != -ECONNRESET)
            TRY(result);
    }
    return 0;
}

const struct command command_events = {
    .name = "events",
    .operands = "[SANDBOX]",
    .summary = "Print the log, one JSON object per line",
    .about = "Prints the records of one sandbox, live or ended, or of all yours. Root sees everyone's.\n"
             "With --fleet, SANDBOX may also be ID@HOST, and a name selects every sandbox that has it.",
    .flags = FLAGS({"follow", NULL, "keep printing new records, until the sandbox ends"},
                   FOLLOWED_FLEET_FLAGS, {"json", NULL, "no effect: the output is always JSON"}),
    .examples =
        EXAMPLES("picket events --follow", "picket events build-7 | jq 'select(.verdict == \"deny\")'",
                 "picket events --fleet --follow --host ci-7"),
    .run = events,
};
