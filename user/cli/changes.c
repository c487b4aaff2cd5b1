#include "base/error.h"
#include "cli/command.h"

static int changes(const struct invocation *invocation)
{
    return fail(ENOSYS, "this version has no `changes` yet");
}

const struct command command_changes = {
    .name = "changes",
    .operands = "",
    .summary = "Not built yet",
    .examples = EXAMPLES("picket changes"),
    .run = changes,
};
