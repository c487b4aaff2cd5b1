// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#pragma once

#include "faults.h"
#include "hold.h"
#include "links.h"
#include "shared/kernel_files.h"

int pk_check_file(struct pk_work *work);
int pk_allow_if_held(struct pk_work *work, __u32 mode);
int pk_log_first_use(struct pk_work *work);

PK_INLINE __u32 pk_kind_of(const struct pk_subject *subject)
{
    __u32 type = subject->mode & S_IFMT;
    if (type == S_IFDIR)
        return PK_KIND_DIRECTORY;
    return type == S_IFLNK ? PK_KIND_SYMLINK : PK_KIND_FILE;
}

PK_INLINE void pk_describe_dentry(struct pk_work *work, const struct dentry *dentry)
{
    struct pk_subject *subject = &work->subject;
    const struct super_block *filesystem = dentry->d_sb;
    work->dentry = (struct dentry *)dentry;
    subject->entry.stamp = 0;
    subject->entry.sequence = dentry->d_seq.seqcount.sequence;
    pk_read_barrier();
    subject->entry.parent = dentry->d_parent;
    subject->entry.name = (const char *)dentry->d_name.name;
    subject->entry.name_length = dentry->d_name.len;
    subject->magic = filesystem->s_magic;
    subject->is_kernel_mount = filesystem->s_flags & SB_KERNMOUNT;
    subject->is_foreign_terminal = subject->lends_identity = subject->has_unwritable_name = false;
}

// For a dentry that may have no inode, which newer verifiers do not expect of a direct read.
PK_INLINE void pk_describe_entry(struct pk_work *work, struct dentry *dentry)
{
    pk_describe_dentry(work, dentry);
    struct inode *inode = BPF_CORE_READ(dentry, d_inode);
    work->subject.mode = inode ? BPF_CORE_READ(inode, i_mode) : 0;
    work->subject.device = inode ? BPF_CORE_READ(inode, i_rdev) : 0;
}

// Scratch space or a dry run's overlay. No change there reaches a file of the host's.
PK_INLINE bool pk_is_private_mount(struct vfsmount *mnt)
{
    const union {
        char text[sizeof(__u64)];
        __u64 word;
    } wanted = {PK_MOUNT_NAME};
    __u64 name = 0;
    struct mount *mount = PK_CONTAINER_OF(mnt, struct mount, mnt);
    bpf_probe_read_kernel_str(&name, sizeof name, BPF_CORE_READ(mount, mnt_devname));
    return name == wanted.word;
}

// What a call does to the file itself, which every name of the file shows.
enum pk_edit {
    PK_EDITS_NOTHING,
    PK_EDITS_FILE,        // Its content or attributes.
    PK_EDITS_STATUS,      // Its mode or owner, and no setuid program results.
    PK_EDITS_INTO_SETUID, // Its mode, or that of a new file.
};

// Adds to the description of work->dentry under work->mnt, before pk_check_file.
PK_INLINE void pk_describe_edit(struct pk_work *work, enum pk_edit edit)
{
    struct pk_subject *subject = &work->subject;
    if (edit == PK_EDITS_NOTHING || (subject->mode & S_IFMT) != S_IFREG)
        return;
    subject->lends_identity =
        edit == PK_EDITS_INTO_SETUID || (edit == PK_EDITS_FILE && pk_lends_identity(subject->mode));
    subject->has_unwritable_name = pk_has_unwritable_name(work);
}

// The whole of a hook that changes one path.
PK_INLINE int pk_check_edit(__u32 op, struct vfsmount *mnt, struct dentry *dentry, enum pk_edit edit)
{
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (!sandbox)
        return 0;
    struct pk_work *work = pk_begin(sandbox, op);
    if (!work)
        return -EACCES;
    work->silent = op != PK_OP_UNLINK && op != PK_OP_RMDIR;
    work->mnt = mnt;
    pk_describe_entry(work, dentry);
    if (op == PK_OP_CREATE)
        work->subject.lends_identity = edit == PK_EDITS_INTO_SETUID;
    else
        pk_describe_edit(work, edit);
    if (pk_check_file(work) && op == PK_OP_TRUNCATE)
        pk_allow_if_held(work, FMODE_WRITE);
    // One call is one attempt, and an open that creates or truncates is counted as the open.
    if (op == PK_OP_MKDIR || op == PK_OP_SYMLINK || op == PK_OP_UNLINK || op == PK_OP_RMDIR)
        pk_inject_on_path(work);
    pk_hold_for_review(work);
    int result = pk_end(work);
    return result == 0 && op == PK_OP_UNLINK ? pk_result(pk_note_unlink(pk_address(dentry))) : result;
}

// The same for a change to a directory's names.
PK_INLINE int pk_check_change(__u32 op, struct vfsmount *mnt, struct dentry *dentry)
{
    return pk_check_edit(op, mnt, dentry, PK_EDITS_NOTHING);
}
