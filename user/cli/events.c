#include <unistd.h>

#include "base/error.h"
#include "cli/command.h"
#include "control/client.h"
#include "control/records.h"

#define POLL_INTERVAL_US 100000

static void print_record(const cJSON *record, const char *line, void *has_ended)
{
    json_print_text(line);
    *(bool *)has_ended |= record_is(record, "sandbox", "end");
}

static int events(const struct invocation *invocation)
{
    AUTO_PLACE struct log_place place = {0};
    TRY(records_find(operand(invocation, 0), &place));
    bool has_ended = false;
    struct log_visitor visitor = {print_record, &has_ended};
    TRY(records_visit(&place, true, &visitor));
    while (has_flag(invocation, "follow") && !(place.sandbox && has_ended) && fflush(stdout) == 0) {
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
    .summary = "Print the log, one JSON object a line",
    .about = "Prints the records of one sandbox, live or ended, or of all yours. Root sees everyone's.",
    .flags = FLAGS({"follow", NULL, "keep printing new records, until the sandbox ends"},
                   {"json", NULL, "changes nothing: the output is JSON already"}),
    .examples =
        EXAMPLES("picket events --follow", "picket events build-7 | jq 'select(.verdict == \"deny\")'"),
    .most_operands = 1,
    .run = events,
};
