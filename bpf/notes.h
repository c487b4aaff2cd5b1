// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What a sandbox has done to a file, remembered for longer than the inode stays in memory.
#pragma once

#include "cache.h"

PK_INLINE __u64 pk_identity_of(struct inode *inode)
{
    __u64 key = pk_stir((__u64)BPF_CORE_READ(inode, i_sb), BPF_CORE_READ(inode, i_generation));
    return pk_stir(key, BPF_CORE_READ(inode, i_ino));
}

// One word, so that it changes atomically. The upper half is the file's, whoever made the note.
PK_INLINE __u64 pk_file_note(__u64 identity, __u64 serial)
{
    return identity ^ (pk_stir(identity, serial) >> 32);
}

PK_INLINE bool pk_has_note(const struct pk_file_notes *bucket, __u64 note)
{
    for (int index = 0; bucket && index < PK_NOTES_PER_BUCKET; index++)
        if (bucket->notes[index] == note)
            return true;
    return false;
}

PK_INLINE void pk_add_note(struct pk_file_notes *bucket, __u64 note)
{
    unsigned long oldest = __sync_fetch_and_add(&bucket->added, 1) % PK_NOTES_PER_BUCKET;
    PK_OPAQUE(oldest);
    if (oldest < PK_NOTES_PER_BUCKET)
        bucket->notes[oldest] = note;
}

PK_INLINE void pk_drop_notes(struct pk_file_notes *bucket, __u64 identity, __u64 spared)
{
    for (int index = 0; index < PK_NOTES_PER_BUCKET; index++)
        if (bucket->notes[index] >> 32 == identity >> 32 && bucket->notes[index] != spared)
            bucket->notes[index] = 0;
}
