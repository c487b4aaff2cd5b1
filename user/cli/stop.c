#include "base/error.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "control/client.h"

static int stop(const struct invocation *invocation)
{
    AUTO_MESSAGE struct message reply = {0};
    TRY(client_ask("stop", operand(invocation, 0), &reply));
    print_line(stdout, "stopped %s", json_string(reply.body, "id", ""));
    return 0;
}

const struct command command_stop = {
    .name = "stop",
    .operands = "SANDBOX",
    .summary = "Stop a sandbox and every process in it",
    .about =
        "Kills its processes, including orphans, and returns once they have exited and its log is complete.",
    .examples = EXAMPLES("picket stop k3f9x2m7q4", "picket stop build-7"),
    .least_operands = 1,
    .most_operands = 1,
    .run = stop,
};
