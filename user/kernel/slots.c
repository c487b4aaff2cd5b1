#include <bpf/bpf.h>

#include "base/error.h"
#include "kernel/kernel.h"

// Round robin, so that a hook still running for an ended sandbox rarely meets its slot's next one.
int kernel_free_slot(const struct kernel *kernel)
{
    static unsigned next;
    for (unsigned tried = 0; tried < PK_MAX_SANDBOXES; tried++) {
        unsigned slot = next++ % PK_MAX_SANDBOXES;
        if (!kernel->slots[slot].serial)
            return (int)slot;
    }
    return fail(ENOSPC, "the limit of %d live sandboxes is reached; end one with `picket stop`",
                PK_MAX_SANDBOXES);
}

int kernel_confine(struct kernel *kernel, uint32_t slot, const struct pk_sandbox *sandbox)
{
    if (sandbox->depth < 1 || sandbox->depth > PK_MAX_CGROUP_DEPTH)
        return fail(EINVAL, "the cgroup is deeper than the limit of %d levels", PK_MAX_CGROUP_DEPTH);
    kernel->slots[slot] = *sandbox;
    kernel->slots[slot].slot = slot;
    __atomic_fetch_or(&kernel->settings->depths, 1U << sandbox->depth, __ATOMIC_SEQ_CST);
    if (bpf_map_update_elem(kernel->maps[MAP_CGROUPS], &sandbox->cgroup_id, &slot, BPF_NOEXIST) == 0)
        return 0;
    kernel->slots[slot].serial = 0;
    return fail_errno("cannot register the cgroup");
}

void kernel_release(struct kernel *kernel, struct pk_sandbox *sandbox)
{
    bpf_map_delete_elem(kernel->maps[MAP_CGROUPS], &sandbox->cgroup_id);
    sandbox->serial = 0;
    uint32_t depths = 0;
    for (size_t slot = 0; slot < PK_SANDBOX_SLOTS; slot++)
        depths |= kernel->slots[slot].serial ? 1U << kernel->slots[slot].depth : 0;
    __atomic_store_n(&kernel->settings->depths, depths, __ATOMIC_SEQ_CST);
}
