#include "base/error.h"
#include "cli/command.h"

static int probe(const struct invocation *invocation)
{
    return fail(ENOSYS, "this version has no `probe` yet");
}

const struct command command_probe = {
    .name = "probe",
    .operands = "",
    .summary = "Not built yet",
    .examples = EXAMPLES("picket probe"),
    .run = probe,
};
