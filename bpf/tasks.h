// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What is kept for a task, by the address of its task_struct. The overflow map takes what `tasks` cannot.
#pragma once

#include "shared/platform.h"

// NULL until the daemon has made it.
PK_INLINE void *pk_tasks_overflow(void)
{
    return bpf_map_lookup_elem(&task_overflow, &(__u32){0});
}

PK_INLINE struct pk_task *pk_tasks_find(__u64 address)
{
    struct pk_task *state = bpf_map_lookup_elem(&tasks, &address);
    void *overflow = state ? NULL : pk_tasks_overflow();
    return overflow ? bpf_map_lookup_elem(overflow, &address) : state;
}

PK_INLINE void pk_tasks_store(__u64 address, const struct pk_task *state)
{
    void *overflow = bpf_map_update_elem(&tasks, &address, state, BPF_ANY) ? pk_tasks_overflow() : NULL;
    if (overflow)
        bpf_map_update_elem(overflow, &address, state, BPF_ANY);
}

// A task that was stored twice can be in both maps. Most are in neither, and a lookup takes no lock.
PK_INLINE void pk_tasks_remove(__u64 address)
{
    if (!pk_tasks_find(address))
        return;
    bpf_map_delete_elem(&tasks, &address);
    void *overflow = pk_tasks_overflow();
    if (overflow)
        bpf_map_delete_elem(overflow, &address);
}
