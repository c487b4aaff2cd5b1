#include "cli/run_vm.h"

#include "base/error.h"

int run_in_vm(const struct invocation *invocation, struct launch *launch, struct message *request,
              struct outcome *outcome)
{
    return fail(ENOSYS, "this version has no --vm yet");
}
