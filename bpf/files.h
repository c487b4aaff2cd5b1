// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#pragma once

#include "cache.h"
#include "faults.h"

int pk_check_file(struct pk_hook *hook);
int pk_allow_if_held(struct pk_hook *hook, __u32 mode);
int pk_log_first_use(struct pk_hook *hook);

PK_INLINE __u32 pk_kind_of(const struct pk_subject *subject)
{
    __u32 type = subject->mode & S_IFMT;
    if (type == S_IFDIR)
        return PK_KIND_DIRECTORY;
    return type == S_IFLNK ? PK_KIND_SYMLINK : PK_KIND_FILE;
}

// Only after the hook's moment is noted, so that a rename during these reads shows.
PK_INLINE void pk_describe_dentry(struct pk_hook *hook, const struct dentry *dentry)
{
    struct pk_subject *subject = &hook->subject;
    const struct super_block *filesystem = dentry->d_sb;
    hook->dentry = (struct dentry *)dentry;
    subject->parent = dentry->d_parent;
    subject->name = (const char *)dentry->d_name.name;
    subject->name_length = dentry->d_name.len;
    subject->magic = filesystem->s_magic;
    subject->is_kernel_mount = filesystem->s_flags & SB_KERNMOUNT;
}

// For a dentry that may have no inode, which newer verifiers do not expect of a direct read.
PK_INLINE void pk_describe_entry(struct pk_hook *hook, struct dentry *dentry)
{
    pk_note_moment(hook);
    pk_describe_dentry(hook, dentry);
    struct inode *inode = BPF_CORE_READ(dentry, d_inode);
    hook->subject.mode = inode ? BPF_CORE_READ(inode, i_mode) : 0;
    hook->subject.device = inode ? BPF_CORE_READ(inode, i_rdev) : 0;
}

// The whole of a hook that changes one path.
PK_INLINE int pk_check_change(__u32 op, struct vfsmount *mnt, struct dentry *dentry)
{
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (!sandbox)
        return 0;
    struct pk_hook *hook = pk_begin(sandbox, op);
    if (!hook)
        return -EACCES;
    hook->silent = op != PK_OP_UNLINK && op != PK_OP_RMDIR;
    hook->mnt = mnt;
    pk_describe_entry(hook, dentry);
    if (pk_check_file(hook) && op == PK_OP_TRUNCATE)
        pk_allow_if_held(hook, FMODE_WRITE);
    // One call is one attempt, and an open that creates or truncates is counted as the open.
    if (op == PK_OP_MKDIR || op == PK_OP_SYMLINK || op == PK_OP_UNLINK || op == PK_OP_RMDIR)
        pk_inject_on_path(hook);
    return pk_end(hook);
}
