#include "cli/run_vm.h"

#include "base/error.h"
#include "launch/rescued.h"
#include "vm/vm.h"

#define DEFAULT_MEMORY "4G"
#define LEAST_MIB 512
#define MOST_MIB (1UL << 20)

static int read_memory(const char *text, unsigned long *mib)
{
    char *unit;
    unsigned long number = strtoul(text, &unit, 10);
    unsigned long scale = strcasecmp(unit, "G") == 0 ? 1024 : strcasecmp(unit, "M") == 0;
    *mib = number <= MOST_MIB ? number * scale : 0;
    if (*mib < LEAST_MIB || *mib > MOST_MIB)
        return fail(EINVAL, "--vm-memory takes a size from %dM to %luG, such as 8G, not \"%.100s\"",
                    LEAST_MIB, MOST_MIB / 1024, text);
    return 0;
}

static int read_options(const struct invocation *invocation, struct vm_options *options)
{
    const char *memory = flag_value(invocation, "vm-memory");
    options->kernel = flag_value(invocation, "vm-kernel");
    return read_memory(memory ? memory : DEFAULT_MEMORY, &options->memory_mib);
}

int vm_check_flags(const struct invocation *invocation)
{
    if (!has_flag(invocation, "vm") &&
        (has_flag(invocation, "vm-kernel") || has_flag(invocation, "vm-memory")))
        return fail(EINVAL, "--vm-kernel and --vm-memory go with --vm");
    return read_options(invocation, &(struct vm_options){0});
}

int run_in_vm(const struct invocation *invocation, struct launch *launch, struct message *request,
              struct outcome *outcome)
{
    struct vm_options options;
    TRY(read_options(invocation, &options));
    rescued_clean_up(&launch->identity);
    int result = vm_supervise(&options, launch, request, outcome);
    if (result == 0)
        rescued_adopt(launch);
    return result;
}
