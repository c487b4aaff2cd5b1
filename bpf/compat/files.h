// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Files and mounts, where kernels keep them differently.
#pragma once

#include "compat/verifier.h"

// FMODE_BACKING has been each of these bits, and BTF does not say which.
#define PK_MAYBE_BACKING (1 << 24 | 1 << 25)

// Whether a FUSE server's file is being opened to serve the one that the task asked for. It has the
// server's credentials, as no file does that a task opens by name.
PK_COMPAT bool pk_is_passthrough(const struct file *file)
{
    return (file->f_mode & PK_MAYBE_BACKING) &&
           pk_address(file->f_cred) != pk_address(bpf_get_current_task_btf()->cred);
}

// Whether its directories can be set to ignore case. The field needs CONFIG_UNICODE.
PK_COMPAT bool pk_can_casefold(struct super_block *filesystem)
{
    return bpf_core_field_exists(filesystem->s_encoding) && BPF_CORE_READ(filesystem, s_encoding);
}

// In nanoseconds.
PK_COMPAT __u64 pk_change_time(struct inode *inode)
{
    const __u64 second = 1000000000;
    struct inode___timespec *oldest = (void *)inode;
    struct inode___private_timespec *older = (void *)inode;
    if (bpf_core_field_exists(oldest->i_ctime))
        return BPF_CORE_READ(oldest, i_ctime.tv_sec) * second + BPF_CORE_READ(oldest, i_ctime.tv_nsec);
    if (bpf_core_field_exists(older->__i_ctime))
        return BPF_CORE_READ(older, __i_ctime.tv_sec) * second + BPF_CORE_READ(older, __i_ctime.tv_nsec);
    // The top bit only says that somebody has looked at the time.
    return BPF_CORE_READ(inode, i_ctime_sec) * second + (BPF_CORE_READ(inode, i_ctime_nsec) & ~(1U << 31));
}

// From a link of an inode's list of dentries.
PK_COMPAT struct dentry *pk_dentry_of_alias(struct hlist_node *link)
{
    if (bpf_core_field_exists(((struct dentry___in_union *)0)->d_u))
        return (struct dentry *)PK_CONTAINER_OF(link, struct dentry___in_union, d_u);
    return PK_CONTAINER_OF(link, struct dentry, d_alias);
}

// A file system's mounts are a ring through its superblock, or a chain that ends in NULL.
// A cursor is a link of the ring, or the address of the pointer to the next mount in the chain.
PK_COMPAT bool pk_mounts_are_chained(void)
{
    return bpf_core_field_exists(((struct mount___chained *)0)->mnt_next_for_sb);
}

PK_COMPAT void *pk_mounts_start(struct super_block *filesystem)
{
    if (pk_mounts_are_chained())
        return __builtin_preserve_access_index(&((struct super_block___chained *)filesystem)->s_mounts);
    return __builtin_preserve_access_index(&filesystem->s_mounts);
}

// Moves the cursor on, newest mount first, and returns false at the end. *mount is NULL if there is none
// at this step.
PK_COMPAT bool pk_mounts_next(void *start, void **cursor, struct mount **mount)
{
    if (pk_mounts_are_chained()) {
        bpf_probe_read_kernel(mount, sizeof(void *), *cursor);
        *cursor = __builtin_preserve_access_index(&((struct mount___chained *)*mount)->mnt_next_for_sb);
        return *mount;
    }
    struct list_head *link = *cursor;
    link = BPF_CORE_READ(link, prev);
    // An unmount elsewhere took the last link out of the ring, leaving one that cannot be read.
    *cursor = link ? link : start;
    *mount = link ? PK_CONTAINER_OF(link, struct mount, mnt_instance) : NULL;
    return link != start;
}
