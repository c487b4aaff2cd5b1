// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Which attempts a fault hits. Recorded seeds must give the same answers in every later version.
#pragma once

#include "shared/platform.h"

// SplitMix64's finaliser, so that neighbouring seeds and attempts have nothing in common.
PK_INLINE __u64 pk_mix(__u64 word)
{
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9ULL;
    word = (word ^ (word >> 27)) * 0x94d049bb133111ebULL;
    return word ^ (word >> 31);
}

// Attempts count from 0.
PK_INLINE bool pk_fault_hits(const struct pk_fault *fault, __u32 attempt)
{
    __u64 stream = pk_mix((__u64)fault->seed << 32 | fault->index);
    __u64 roll = pk_mix(stream + (attempt + 1ULL) * 0x9e3779b97f4a7c15ULL) >> 33;
    return attempt < fault->first || roll < fault->chance;
}
