#include "cli/run_vm.h"

#include "base/error.h"

int run_in_vm(const struct invocation *invocation)
{
    return fail(ENOSYS, "this version has no --vm yet");
}
