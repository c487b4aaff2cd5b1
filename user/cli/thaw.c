#include "base/error.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "control/client.h"

static int thaw(const struct invocation *invocation)
{
    AUTO_MESSAGE struct message reply = {0};
    TRY(client_ask("thaw", operand(invocation, 0), &reply));
    print_line(stdout, "thawed %s", json_string(reply.body, "id", ""));
    return 0;
}

const struct command command_thaw = {
    .name = "thaw",
    .operands = "SANDBOX",
    .summary = "Resume a sandbox that a tripwire froze",
    .about = "Its policy applies as before, including tripwires. This also reopens an attached cgroup that a "
             "tripwire killed. The log records who thawed it. This does not work from inside a sandbox.",
    .examples = EXAMPLES("picket thaw k3f9x2m7q4"),
    .least_operands = 1,
    .most_operands = 1,
    .run = thaw,
};
