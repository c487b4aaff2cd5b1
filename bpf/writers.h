// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// A file that last changed just after a sandbox's write on record counts as made by it (user/control/made.c).
// Its times cannot tell whether somebody else wrote it in those seconds too, so that is noted here.
#pragma once

#include "hook.h"

struct pk_writer {
    __u64 serial, until_ns;
    __u32 slot;
};

struct {
    __uint(type, BPF_MAP_TYPE_INODE_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct pk_writer);
} writers PK_MAP;

// writers.bpf.c
// The sandbox with this serial, or with 0 an outsider, is about to write. `writer` may be NULL.
int pk_displace_writer(struct pk_writer *writer, __u64 inode, __u64 serial);
int pk_set_writer(struct pk_writer *writer, __u64 inode, struct pk_work *work);

PK_INLINE void pk_note_other_writer(struct inode *inode, __u64 serial)
{
    struct pk_writer *writer = bpf_inode_storage_get(&writers, inode, NULL, 0);
    if (writer)
        pk_displace_writer(writer, pk_address(inode), serial);
}

// Follows the verdict on a write or a rename.
PK_INLINE void pk_follow_writer(struct pk_work *work, struct inode *inode)
{
    if (inode && !work->request.error && !work->silent && (work->subject.mode & S_IFMT) == S_IFREG)
        pk_set_writer(bpf_inode_storage_get(&writers, inode, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE),
                      pk_address(inode), work);
}
