#include "base/error.h"
#include "cli/command.h"

static int trial(const struct invocation *invocation)
{
    return fail(ENOSYS, "this version has no `trial` yet");
}

const struct command command_trial = {
    .name = "trial",
    .operands = "",
    .summary = "Not built yet",
    .examples = EXAMPLES("picket trial"),
    .run = trial,
};
