// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// A sandbox's repeat slots, which count the events that equal one already sent.
#pragma once

#include "shared/platform.h"

PK_INLINE __u64 pk_repeat_tag(__u64 hash, bool is_denial)
{
    return ((hash | 1ULL << 63) & ~(PK_REPEAT_COUNT_MASK | PK_REPEAT_DENIAL)) |
           (is_denial ? PK_REPEAT_DENIAL : 0);
}

// Counts an allowed action whose event was sent with this merge_key. If it cannot, it must be reported.
PK_INLINE bool pk_count_repeat(struct pk_sandbox *sandbox, __u64 merge_key)
{
    __u64 *slot = &sandbox->repeats[merge_key % PK_REPEAT_SLOTS];
    __u64 seen = *(volatile __u64 *)slot;
    return seen - pk_repeat_tag(merge_key, false) < PK_REPEAT_COUNT_MASK &&
           __sync_val_compare_and_swap(slot, seen, seen + 1) == seen;
}
