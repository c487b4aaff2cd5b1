// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Stands in for the pids and memory controllers, where a sandbox's cgroup cannot have them.
#include "hook.h"

// nr_tasks leaves out zombies. The references count them, but for a moment also the tasks that are gone.
int pk_refuses_fork(__u32 slot)
{
    struct pk_sandbox *sandbox = pk_sandbox_at(slot);
    if (!sandbox)
        return 1;
    struct task_struct *task = pk_current();
    struct css_set *members = BPF_CORE_READ(task, cgroups);
    int live = BPF_CORE_READ(members, nr_tasks), references = BPF_CORE_READ(members, refcount.refs.counter);
    // Both count this task, so 0 is a failed read.
    if (!live || !references)
        return 1;
    int most = (int)sandbox->most_tasks;
    if (live < most && references < 2 * most)
        return 0;
    sandbox->has_refused_fork = true;
    return 1;
}

// The OOM killer's kill would count as the caller's, and systemd stops a unit for that. If the task that
// wants the memory is dying already, the kernel takes that one's, and counts nothing.
SEC("fentry/out_of_memory")
int BPF_PROG(out_of_memory, struct oom_control *shortage)
{
    struct pk_sandbox *sandbox = pk_address(shortage->memcg) ? pk_enclosing_sandbox() : NULL;
    if (sandbox && sandbox->lacks_memory_controller)
        bpf_send_signal(SIGKILL);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(process_exit)
{
    struct pk_sandbox *sandbox = pk_address(pk_task()->signal->oom_mm) ? pk_enclosing_sandbox() : NULL;
    if (sandbox)
        sandbox->has_oom_victim = true;
    return 0;
}
