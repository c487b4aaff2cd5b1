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

int kernel_fill_slot(struct kernel *kernel, uint32_t slot, const struct pk_sandbox *sandbox)
{
    if (sandbox->depth < 1 || sandbox->depth > PK_MAX_CGROUP_DEPTH)
        return fail(EINVAL, "the cgroup is deeper than the limit of %d levels", PK_MAX_CGROUP_DEPTH);
    kernel->slots[slot] = *sandbox;
    kernel->slots[slot].slot = slot;
    return 0;
}

static int store_secret(struct kernel *kernel, __u32 which, __u64 secret)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return bpf_map_update_elem(kernel->maps[MAP_CACHE_SECRETS], &which, &secret, BPF_ANY) < 0
               ? fail_errno("cannot empty the kernel's caches")
               : 0;
}

static int renew_secret(struct kernel *kernel, __u32 which)
{
    __u64 secret;
    arc4random_buf(&secret, sizeof secret);
    return store_secret(kernel, which, secret);
}

int kernel_renew_secrets(struct kernel *kernel)
{
    TRY(renew_secret(kernel, PK_PATHS_SECRET));
    return renew_secret(kernel, PK_OUTSIDERS_SECRET);
}

int kernel_confine(struct kernel *kernel, struct pk_sandbox *sandbox)
{
    // While there was no sandbox, nobody checked that the hooks ran.
    if (!kernel->settings->depths)
        TRY(renew_secret(kernel, PK_PATHS_SECRET));
    // Off meanwhile, so that a crash here cannot leave a registered cgroup remembered as an outsider.
    TRY(store_secret(kernel, PK_OUTSIDERS_SECRET, 0));
    __atomic_fetch_or(&kernel->settings->depths, 1U << sandbox->depth, __ATOMIC_SEQ_CST);
    if (bpf_map_update_elem(kernel->maps[MAP_CGROUPS], &sandbox->cgroup_id, &sandbox->slot, BPF_NOEXIST) < 0)
        return fail_errno("cannot register the cgroup");
    __atomic_fetch_or(&sandbox->flags, PK_SANDBOX_REGISTERED, __ATOMIC_SEQ_CST);
    return renew_secret(kernel, PK_OUTSIDERS_SECRET);
}

bool kernel_is_confining(const struct kernel *kernel, const struct pk_sandbox *sandbox)
{
    __u32 slot;
    return bpf_map_lookup_elem(kernel->maps[MAP_CGROUPS], &sandbox->cgroup_id, &slot) == 0 &&
           slot == sandbox->slot;
}

void kernel_unconfine(struct kernel *kernel, struct pk_sandbox *sandbox)
{
    __atomic_fetch_and(&sandbox->flags, ~PK_SANDBOX_REGISTERED, __ATOMIC_SEQ_CST);
    if (kernel_is_confining(kernel, sandbox))
        bpf_map_delete_elem(kernel->maps[MAP_CGROUPS], &sandbox->cgroup_id);
}

void kernel_release(struct kernel *kernel, struct pk_sandbox *sandbox)
{
    kernel_unconfine(kernel, sandbox);
    sandbox->serial = 0;
    uint32_t depths = 0;
    for (size_t slot = 0; slot < PK_SANDBOX_SLOTS; slot++)
        depths |= kernel->slots[slot].serial ? 1U << kernel->slots[slot].depth : 0;
    __atomic_store_n(&kernel->settings->depths, depths, __ATOMIC_SEQ_CST);
}

void kernel_empty_caches(struct kernel *kernel)
{
    int map = kernel->maps[MAP_DNS_CLIENTS];
    struct bpf_map_info shape = kernel_map_shape(map);
    AUTO_FREE void *keys = allocate((size_t)shape.max_entries * shape.key_size);
    AUTO_FREE void *values = allocate((size_t)shape.max_entries * shape.value_size);
    bpf_map_lookup_and_delete_batch(map, NULL, &(__u64){0}, keys, values, &shape.max_entries, NULL);
}
