#include "base/error.h"
#include "cli/command.h"

static int apply(const struct invocation *invocation)
{
    return fail(ENOSYS, "this version has no `apply` yet");
}

const struct command command_apply = {
    .name = "apply",
    .operands = "",
    .summary = "Not built yet",
    .examples = EXAMPLES("picket apply"),
    .run = apply,
};
