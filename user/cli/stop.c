#include "base/error.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "control/client.h"

static int request(const struct invocation *invocation, const char *op, const char *done)
{
    AUTO_MESSAGE struct message reply = {0};
    TRY(client_ask(op, operand(invocation, 0), &reply));
    print_line(stdout, "%s %s", done, json_string(reply.body, "id", ""));
    return 0;
}

static int thaw(const struct invocation *invocation)
{
    return request(invocation, "thaw", "thawed");
}

const struct command command_thaw = {
    .name = "thaw",
    .operands = "SANDBOX",
    .summary = "Resume a sandbox that a tripwire froze",
    .about = "Its policy applies as before, including tripwires. This also reopens an attached cgroup that a "
             "tripwire killed. The log records who thawed it. This does not work from inside a sandbox.",
    .examples = EXAMPLES("picket thaw k3f9x2m7q4"),
    .run = thaw,
};

static int stop(const struct invocation *invocation)
{
    return request(invocation, "stop", "stopped");
}

const struct command command_stop = {
    .name = "stop",
    .operands = "SANDBOX",
    .summary = "Stop a sandbox and every process in it",
    .about =
        "Kills its processes, including orphans, and returns once they have exited and its log is complete.",
    .examples = EXAMPLES("picket stop k3f9x2m7q4", "picket stop build-7"),
    .run = stop,
};
