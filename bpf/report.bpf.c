// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Gets an event to the daemon: merged into an earlier one, sent, or counted as lost.
#include "cache.h"
#include "repeats.h"

// The end of the ring, which no flood can take. It is for sandboxes that have little waiting,
// and for the first denial by each rule.
#define RESERVE_BYTES (PK_RING_BYTES / 4)
// The end of that end, which is for tripwires alone.
#define TRIPWIRE_BYTES (RESERVE_BYTES / 8)
#define GUARANTEED_BYTES (RESERVE_BYTES / PK_MAX_SANDBOXES / 2)
#define RESERVE_BYTES_PER_SANDBOX (32 << 10)
#define WAKE_BYTES (128 << 10)

PK_INLINE void name_ancestors(struct pk_event *event, const struct pk_sandbox *sandbox)
{
    struct task_struct *task = pk_current();
    for (int step = 0;
         step < PK_CHAIN_LENGTH && pk_holds_cgroup(sandbox, BPF_CORE_READ(task, cgroups, dfl_cgrp)); step++) {
        task = BPF_CORE_READ(task, group_leader);
        bpf_core_read_str(event->chain[step], sizeof event->chain[step], &task->comm);
        task = BPF_CORE_READ(task, real_parent);
    }
}

PK_INLINE void check_exe(struct pk_work *work, const struct task_struct *task, const struct file *exe)
{
    struct vfsmount *mnt = exe->f_path.mnt;
    struct dentry *dentry = exe->f_path.dentry;
    __u64 stamp = pk_stamp_of(task, mnt, dentry);
    __u64 key = pk_key_of(stamp, pk_address(mnt), pk_address(dentry));
    if (key != work->exe_key) {
        pk_locate(work, PK_TEXT_EXE, mnt, dentry);
        work->exe_key = pk_walk_had_stamp(work, stamp) ? key : 0;
        work->exe_span = work->request.span[PK_TEXT_EXE];
    }
}

// A search reads many files in a tick. No verdict rests on this path, so for those it is taken once.
PK_INLINE void locate_exe(struct pk_work *work, const struct task_struct *task, const struct file *exe)
{
    const struct pk_event *event = &work->request.event;
    __u64 program = pk_stir(pk_stir(event->process_start_ns, task->self_exec_id), pk_address(exe));
    __u64 checked = pk_stir(program, bpf_jiffies64());
    if (event->op != PK_OP_READ || event->class != PK_ALLOWED || !work->exe_key ||
        work->exe_checked != checked)
        check_exe(work, task, exe);
    work->exe_checked = checked;
    work->request.span[PK_TEXT_EXE] = work->exe_span;
}

PK_INLINE void identify_process(struct pk_work *work, const struct pk_sandbox *sandbox)
{
    struct pk_event *event = &work->request.event;
    const struct task_struct *task = pk_task();
    event->ppid = task->real_parent->tgid;
    event->uid = task->real_cred->uid.val;
    event->process_start_ns = task->group_leader->start_boottime;
    if (event->class != PK_ALLOWED)
        name_ancestors(event, sandbox);
    const struct file *exe = task->mm->exe_file;
    if (exe && pk_address(exe->f_path.dentry))
        locate_exe(work, task, exe);
}

PK_INLINE __u64 hash_event(struct pk_work *work)
{
    const struct pk_event *event = &work->request.event;
    pk_hash_begin(work);
    pk_hash_word(work, *(const __u64 *)&event->op);
    pk_hash_word(work, (__u64)event->pid << 32 | event->endpoint.port);
    pk_hash_word(work, *(const __u64 *)event->detail);
    pk_hash_word(work, *(const __u64 *)&event->endpoint.address[0]);
    pk_hash_word(work, *(const __u64 *)&event->endpoint.address[2]);
    pk_hash_word(work, work->request.tables);
    pk_hash_text(work, PK_TEXT_TARGET);
    pk_hash_text(work, PK_TEXT_OTHER);
    pk_hash_text(work, PK_TEXT_ARGV);
    pk_hash_end(work);
    return work->hash[0];
}

// Returns true if an earlier event now counts this one. Otherwise this one takes its slot, if free.
PK_INLINE bool merge(struct pk_work *work, struct pk_sandbox *sandbox)
{
    struct pk_event *event = &work->request.event;
    __u64 hash = work->merge_key && event->class == PK_ALLOWED ? work->merge_key : hash_event(work);
    __u64 tag = pk_repeat_tag(hash, pk_is_denial(event));
    __u64 *slot = &sandbox->repeats[hash % PK_REPEAT_SLOTS];

    for (int attempt = 0; attempt < 3; attempt++) {
        __u64 seen = __sync_val_compare_and_swap(slot, 0, tag);
        if (!seen) {
            event->flags |= PK_EVENT_MERGING;
            event->repeat_tag = tag;
            event->repeat_slot = hash % PK_REPEAT_SLOTS;
            return false;
        }
        if (seen - tag >= PK_REPEAT_COUNT_MASK)
            return false;
        if (__sync_val_compare_and_swap(slot, seen, seen + 1) == seen)
            return true;
    }
    return false;
}

PK_INLINE bool may_use_reserve(struct pk_sandbox *sandbox, const struct pk_event *event, long size)
{
    __u64 *word = &sandbox->rules_in_reserve[event->rule / 64 % PK_RULE_BITMAP_WORDS];
    __u64 bit = 1ULL << (event->rule % 64);
    if ((*word & bit) || sandbox->reserve_used > RESERVE_BYTES_PER_SANDBOX)
        return false;
    __sync_fetch_and_or(word, bit);
    __sync_fetch_and_add(&sandbox->reserve_used, size);
    return true;
}

// Each response has bits of its own, so that a flood of mild tripwires cannot hide one that kills.
PK_INLINE bool is_first_of_tripwire(struct pk_sandbox *sandbox, const struct pk_event *event)
{
    __u64 bit = 1ULL << (event->response % 4 * 16 + event->rule % 16);
    return event->response && !(__sync_fetch_and_or(&sandbox->tripwires_in_reserve, bit) & bit);
}

// A sandbox may have as much waiting as is still free, so the more it takes, the sooner it stops.
// Allowed actions stop at a third of that, leaving room for the same sandbox's denials.
PK_INLINE bool admit(struct pk_sandbox *sandbox, const struct pk_event *event, long size, long used)
{
    long waiting = sandbox->queued_bytes + size;
    long free = PK_RING_BYTES - RESERVE_BYTES - used;
    if (!pk_is_denial(event))
        return waiting * 3 <= free;
    if (waiting <= free || is_first_of_tripwire(sandbox, event))
        return true;
    return size <= free + RESERVE_BYTES - TRIPWIRE_BYTES &&
           (waiting <= GUARANTEED_BYTES || may_use_reserve(sandbox, event, size));
}

// Waking the daemon costs more than all the rest. What was plainly allowed waits for its next round,
// unless that is filling the ring.
PK_INLINE bool is_urgent(const struct pk_event *event, long size, long used)
{
    return event->class != PK_ALLOWED || (event->flags & PK_EVENT_APPROVED) ||
           (unsigned long)used % WAKE_BYTES + size + 2 * BPF_RINGBUF_HDR_SZ >= WAKE_BYTES;
}

PK_INLINE bool send(struct pk_request *request, __u32 size, bool wakes)
{
    struct bpf_dynptr record;
    if (bpf_ringbuf_reserve_dynptr(&events, size, 0, &record)) {
        bpf_ringbuf_discard_dynptr(&record, 0);
        return false;
    }
    bpf_dynptr_write(&record, 0, &request->event, sizeof request->event, 0);
    __u32 offset = sizeof request->event;
    for (int which = 0; which < PK_TEXT_COUNT; which++) {
        unsigned long start = request->span[which].start, length = request->span[which].length;
        PK_OPAQUE(start);
        PK_OPAQUE(length);
        if (length)
            bpf_dynptr_write(&record, offset, PK_TEXT_AT(request, which) + (start & PK_TEXT_MASK),
                             length & PK_TEXT_MASK, 0);
        offset += length & PK_TEXT_MASK;
    }
    unsigned long name_length = request->event.rule_name_length;
    PK_OPAQUE(name_length);
    bpf_dynptr_write(&record, offset, request->rule.name, name_length % sizeof request->rule, 0);
    bpf_ringbuf_submit_dynptr(&record, wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return true;
}

PK_GLOBAL int pk_send(struct pk_work *work)
{
    if (!work)
        return false;
    struct pk_request *request = &work->request;
    struct pk_event *event = &request->event;
    struct pk_sandbox *sandbox = pk_sandbox_at(event->sandbox_slot);
    if (!sandbox)
        return false;

    event->kind = (__u8)request->kind;
    event->exec_flags = (__u8)request->exec.flags;
    event->inode = request->exec.inode;
    event->size = request->exec.size;
    event->rule_name_length = request->rule.name_length <= PK_RULE_NAME_BYTES ? request->rule.name_length : 0;
    // A refusal takes the entry along.
    if (event->rule_name_length && event->class != PK_ALLOWED && !(event->flags & PK_EVENT_QUIET))
        event->rule_name_length = PK_RULE_NAME_BYTES;
    __u32 size = sizeof *event + event->rule_name_length;
    for (int which = 0; which < PK_TEXT_COUNT; which++) {
        event->text_length[which] = request->span[which].length & PK_TEXT_MASK;
        size += event->text_length[which];
    }
    long used = (long)bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA);
    if (!admit(sandbox, event, size, used) || !send(request, size, is_urgent(event, size, used)))
        return false;
    __sync_fetch_and_add(&sandbox->queued_bytes, size);
    return true;
}

// For a held call, which is not counted until it has a verdict.
PK_GLOBAL int pk_announce(struct pk_work *work)
{
    if (!work)
        return false;
    struct pk_event *event = &work->request.event;
    const struct pk_sandbox *sandbox = pk_sandbox_at(event->sandbox_slot);
    if (!sandbox)
        return false;
    event->pid = pk_task()->tgid;
    event->time_ns = bpf_ktime_get_boot_ns();
    identify_process(work, sandbox);
    return pk_send(work);
}

PK_GLOBAL int pk_report(struct pk_work *work)
{
    if (!work)
        return 0;
    struct pk_event *event = &work->request.event;
    struct pk_sandbox *sandbox = pk_sandbox_at(event->sandbox_slot);
    if (!sandbox)
        return 0;
    if (pk_is_denial(event))
        __sync_fetch_and_add(&sandbox->denials, 1);

    if (!(event->flags & PK_EVENT_NO_PROCESS))
        event->pid = pk_task()->tgid;
    bool can_repeat = event->class != PK_ALLOWED || event->op > PK_OP_EXEC;
    if (can_repeat && merge(work, sandbox))
        return 0;

    if (!event->time_ns)
        event->time_ns = bpf_ktime_get_boot_ns();
    if (!(event->flags & PK_EVENT_NO_PROCESS))
        identify_process(work, sandbox);
    if (pk_send(work))
        return 0;

    // Repeats that merged into this event meanwhile are lost with it.
    __u64 lost = 1;
    if (event->flags & PK_EVENT_MERGING)
        lost += __sync_lock_test_and_set(&sandbox->repeats[event->repeat_slot % PK_REPEAT_SLOTS], 0) &
                PK_REPEAT_COUNT_MASK;
    __sync_fetch_and_add(pk_is_denial(event) ? &sandbox->denials_lost : &sandbox->allowed_lost, lost);
    return 0;
}
