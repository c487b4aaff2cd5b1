// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "faults.h"

#include "shared/dice.h"

// A word left by another entry, or by the slot's last sandbox, starts again from 0.
PK_INLINE __u32 count_attempt(__u64 *word, __u32 tag)
{
    __u64 seen = *word;
    if (seen >> 32 != tag)
        __sync_val_compare_and_swap(word, seen, (__u64)tag << 32);
    return (__u32)__sync_fetch_and_add(word, 1);
}

PK_GLOBAL int pk_inject(struct pk_work *work, __u32 rule, __u32 is_same_attempt)
{
    if (!work || rule < PK_RULE_FIRST_LISTED)
        return false;
    struct pk_request *request = &work->request;
    struct pk_event *event = &request->event;
    const struct pk_sandbox *sandbox = pk_sandbox_at(event->sandbox_slot);
    // Whatever has a class, an audited denial too, keeps it, and is no attempt.
    if (!sandbox || event->class != PK_ALLOWED || request->error || pk_is_closed(sandbox))
        return false;
    const struct pk_rule *record = pk_rule_at(request, rule);
    if (!record || !record->fault.error || record->fault.error > PK_MAX_FAULT_ERRNO)
        return false;

    const struct pk_fault *fault = &record->fault;
    __u32 key = sandbox->slot * PK_MAX_FAULTS + fault->index % PK_MAX_FAULTS;
    __u64 *attempts = bpf_map_lookup_elem(&fault_attempts, &key);
    __u32 tag = fault->identity ^ (__u32)pk_mix(sandbox->serial);
    if (!attempts || !(is_same_attempt || pk_fault_hits(fault, count_attempt(attempts, tag))))
        return false;
    work->silent = true;
    if (!is_same_attempt) {
        request->rule = *record;
        event->class = PK_FAULT_INJECTED;
        event->rule = (__u16)rule;
        event->fault_errno = (__u8)fault->error;
    }
    request->error = fault->error;
    return true;
}

PK_GLOBAL int pk_inject_on_path(struct pk_work *work)
{
    if (!work || !work->has_faults)
        return false;
    return pk_inject(work, pk_fault_on_paths(&work->request), false);
}
