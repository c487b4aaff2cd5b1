// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Keys for what is remembered about a dentry. Nothing is ever removed from a cache: whatever could
// change a path changes its key.
#pragma once

#include "hook.h"

#define PK_OPEN_SLOTS (1 << 16)
// A key lasts some seconds, which is too short for any of its counters to wrap.
#define PK_JIFFIES_SHIFT 14
// Names that are passed with direct loads. The verifier follows every one.
#define PK_DIRECT_STEPS 24

// Keys of opens that were allowed and need no further record.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PK_OPEN_SLOTS);
    __type(key, __u32);
    __type(value, __u64);
} own_opens PK_MAP;

PK_INLINE __u64 pk_stir(__u64 key, __u64 word)
{
    key = (key ^ word) * 0x9e3779b97f4a7c15ULL;
    return key ^ (key >> 32);
}

// As pk_climb_for_stamp, and far cheaper. Direct loads stop at the mount's root, since nothing can make 6.1's
// verifier take a vfsmount for part of a mount. For a dentry that is not beneath that root, such as a pipe's,
// the result is no path's stamp.
PK_INLINE __u64 pk_stamp_of(const struct task_struct *task, const struct vfsmount *mnt,
                            const struct dentry *dentry)
{
    const struct fs_struct *fs = task->fs;
    bool is_root_mount = pk_address(fs->root.mnt) == pk_address(mnt);
    __u64 top = pk_address(mnt->mnt_root), address = pk_address(dentry);
    // After chroot, the climb can end on the way.
    if (is_root_mount && pk_address(fs->root.dentry) != top)
        return pk_climb_for_stamp(pk_address(mnt), address, top);
    __u64 secret = pk_path_secret(), stamp = 0;
#pragma nounroll
    for (int step = 0; step < PK_DIRECT_STEPS && address != top; step++) {
        stamp += pk_stamp_of_name(secret, address, dentry->d_seq.seqcount.sequence);
        dentry = dentry->d_parent;
        address = pk_address(dentry);
    }
    return is_root_mount && address == top ? stamp
                                           : stamp + pk_climb_for_stamp(pk_address(mnt), address, top);
}

// Stands for the path and the inode of a live dentry.
PK_INLINE __u64 pk_key_of(__u64 stamp, __u64 mnt, __u64 dentry)
{
    __u64 epoch = bpf_jiffies64() >> PK_JIFFIES_SHIFT;
    return pk_stir(pk_stir(stamp + dentry, mnt), (epoch << 32) + pk_reuses_of(dentry));
}

// As pk_locate, for a path that is likely to be wanted again.
PK_INLINE bool pk_locate_often(struct pk_work *work, __u32 which, struct vfsmount *mnt, struct dentry *dentry)
{
    work->mnt = mnt;
    work->dentry = dentry;
    return pk_recall_or_walk(work, which, pk_stamp_of(pk_task(), mnt, dentry));
}
