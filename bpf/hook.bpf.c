// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "hook.h"

// The kernel lets only GPL-compatible programs attach to its security hooks.
char LICENSE[] SEC("license") = "GPL";

// Global only so that the verifier reads it once.
PK_GLOBAL int pk_look_up_cgroup(__u64 id)
{
    return pk_slot_of_cgroup(id);
}

PK_GLOBAL int pk_find_sandbox(void)
{
    return pk_search_ancestors(pk_look_up_cgroup);
}

// Makes the entry if need be.
PK_INLINE struct pk_work *provide_work(__u32 index)
{
    struct pk_work *work = pk_work_at(index);
    if (work)
        return work;
    __u32 last = PK_RESIDENT_WORK;
    const struct pk_work *blank = bpf_map_lookup_elem(&own_work, &last);
    if (blank)
        bpf_map_update_elem(&own_more_work, &index, blank, BPF_NOEXIST);
    return pk_work_at(index);
}

PK_INLINE bool claim(struct pk_work *work)
{
    return work && !work->claimed && __sync_val_compare_and_swap(&work->claimed, 0, 1) == 0;
}

// From the start, so that the pool grows only once all that it has is in use.
static long try_claim(__u32 index, void *context)
{
    if (!claim(provide_work(index)))
        return 0;
    *(__u32 *)context = index;
    return 1;
}

// Picks the sandbox's current tables, passing over those whose grants have run out.
PK_GLOBAL int pk_choose_tables(struct pk_work *work)
{
    if (!work)
        return 0;
    struct pk_request *request = &work->request;
    const struct pk_sandbox *sandbox = pk_sandbox_at(request->event.sandbox_slot);
    request->tables = sandbox ? sandbox->generation : 0;
    request->ceilings[PK_CEILING_FLEET] = sandbox ? sandbox->fleet_ceiling : 0;
    request->ceilings[PK_CEILING_AUDITED] = sandbox ? sandbox->audited_ceiling : 0;
    request->ceilings[PK_CEILING_LOCAL] = work->lasting.ceiling;
    if (request->tables == work->lasting.generation)
        return 0;
    work->lasting = (struct pk_lasting_tables){0};
#pragma nounroll
    for (int link = 0; link <= PK_MAX_GRANT_EXPIRIES; link++) {
        void *tables = pk_tables_open(request);
        const struct pk_tables_header *header = tables ? (const void *)pk_tables_page(tables, 0) : NULL;
        if (!header)
            break;
        request->ceilings[PK_CEILING_LOCAL] = header->ceiling;
        work->has_faults = header->flags & PK_TABLES_FAULTS;
        if (!header->valid_until_ns)
            work->lasting = (struct pk_lasting_tables){request->tables, header->ceiling};
        if (!header->valid_until_ns || bpf_ktime_get_boot_ns() < header->valid_until_ns)
            return 0;
        request->tables = header->successor;
    }
    request->tables = request->ceilings[PK_CEILING_LOCAL] = 0; // No scan of these can succeed.
    return 0;
}

// The index of a pool entry made ready for `op`, or one past the pool.
PK_GLOBAL int pk_claim_work(__u32 slot, __u32 op)
{
    struct pk_sandbox *sandbox = pk_sandbox_at(slot);
    if (!sandbox)
        return PK_REQUEST_POOL;
    // Each processor has a favourite, which keeps what that entry remembers in use.
    __u32 index = PK_RESIDENT_WORK - 1 - bpf_get_smp_processor_id() % PK_RESIDENT_WORK;
    struct pk_work *work = bpf_map_lookup_elem(&own_work, &index);
    if (!claim(work)) {
        // Unknown to the verifier, which on 6.1 would take the loop to leave a constant unchanged.
        index = PK_REQUEST_POOL + sandbox->slot;
        bpf_loop(PK_REQUEST_POOL, try_claim, &index, 0);
        work = pk_work_at(index);
    }
    if (!work) {
        __sync_fetch_and_add(&sandbox->denials, 1);
        __sync_fetch_and_add(&sandbox->denials_lost, 1);
        return PK_REQUEST_POOL;
    }

    struct pk_request *request = &work->request;
    work->silent = work->secret.is_served = false;
    work->merge_key = work->secret.key = 0;
    request->directory = 0;
    request->broken = request->error = request->kind = request->content = request->rule.name_length = 0;
    __builtin_memset(&request->exec, 0, sizeof request->exec);
    __builtin_memset(&request->event, 0, sizeof request->event);
    __builtin_memset(request->span, 0, sizeof request->span);
    request->event.sandbox_serial = sandbox->serial;
    request->event.sandbox_slot = slot;
    request->event.op = (__u16)op;
    pk_choose_tables(work);
    return (int)index;
}

// Logs the verdict, releases the pool entry, and returns 0 or a negative errno.
PK_GLOBAL int pk_finish(struct pk_work *work)
{
    if (!work)
        return -EPERM;
    struct pk_request *request = &work->request;
    struct pk_sandbox *sandbox = pk_sandbox_at(request->event.sandbox_slot);
    __u32 response = request->event.response;
    // One reading of the clock serves the expiry and the record.
    bool is_closed = sandbox && pk_is_closed_at(sandbox, &request->event.time_ns);
    if (sandbox && response > PK_RESPONSE_ALERT) {
        __sync_fetch_and_or(&sandbox->tripped, PK_TRIPPED_BY(response));
    } else if (is_closed && !response) {
        request->broken = false;
        request->event.flags &= ~(PK_EVENT_QUIET | PK_EVENT_CEILING);
        if (sandbox->tripped)
            pk_conclude(request, PK_TRIPWIRE, PK_RULE_TRIPPED);
        else
            pk_conclude(request, PK_EXPIRED, PK_RULE_DURATION);
    }
    int error = (int)request->error;
    if (error && request->event.class != PK_FAULT_INJECTED)
        request->event.flags &= ~(PK_EVENT_AUDIT | PK_EVENT_MOCKED | PK_EVENT_APPROVED);
    if (request->event.class != PK_ALLOWED || !work->silent)
        pk_report(work);
    __sync_lock_test_and_set(&work->claimed, 0);
    return -error;
}

PK_GLOBAL int pk_refuse(__u32 slot, __u32 op, __u32 first_detail, __u32 second_detail, __u32 flags)
{
    struct pk_work *work = pk_work_at(pk_claim_work(slot, op));
    if (!work)
        return -EPERM;
    struct pk_event *event = &work->request.event;
    event->detail[0] = first_detail;
    event->detail[1] = second_detail;
    event->flags = (__u16)flags;
    pk_conclude(&work->request, PK_PRIVILEGE_DENIED, PK_RULE_SELF_PROTECTION);
    return pk_finish(work);
}
