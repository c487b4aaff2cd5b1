#include "base/error.h"
#include "cli/command.h"

static int fleet(const struct invocation *invocation)
{
    return fail(ENOSYS, "this version has no `fleet` yet");
}

const struct command command_fleet = {
    .name = "fleet",
    .operands = "",
    .summary = "Not built yet",
    .examples = EXAMPLES("picket fleet"),
    .run = fleet,
};
