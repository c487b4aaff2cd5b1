#include "base/error.h"
#include "cli/command.h"

static int discard(const struct invocation *invocation)
{
    return fail(ENOSYS, "this version has no `discard` yet");
}

const struct command command_discard = {
    .name = "discard",
    .operands = "",
    .summary = "Not built yet",
    .examples = EXAMPLES("picket discard"),
    .run = discard,
};
