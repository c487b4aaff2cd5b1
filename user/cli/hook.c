#include "base/error.h"
#include "cli/command.h"

static int hook(const struct invocation *invocation)
{
    return fail(ENOSYS, "this version has no `hook` yet");
}

const struct command command_hook = {
    .name = "hook",
    .operands = "",
    .summary = "Not built yet",
    .examples = EXAMPLES("picket hook"),
    .run = hook,
};
