// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Changing a file's times, flags and extended attributes. These hooks are not told the mount.
#include "files.h"
#include "mounts.h"

static long prefer_writable_mount(__u32 index, void *context)
{
    const struct pk_mount_search *search = context;
    struct pk_work *work = search->work;
    int found = pk_next_mount(search);
    if (found <= 0)
        return found < 0;
    work->scratch_number = (__u64)work->mnt;
    return !pk_judge_file(&work->request, PK_ACCESS_WRITE) && work->request.event.class == PK_ALLOWED;
}

PK_INLINE int check_attribute(__u32 op, struct dentry *dentry)
{
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (!sandbox || pk_creds_overridden())
        return 0;
    struct pk_work *work = pk_begin(sandbox, op);
    if (!work)
        return -EACCES;
    work->silent = true;
    pk_describe_entry(work, dentry);
    work->request.kind = pk_kind_of(&work->subject);
    // The content is the same under every mount, and is judged afterwards.
    work->request.content = PK_CONTENT_KNOWN;
    if (!pk_choose_mount(work, dentry, prefer_writable_mount))
        work->mnt = NULL;
    work->request.content = PK_CONTENT_USERS;
    // git renews the times of objects that a local clone shares, which harms neither repository.
    pk_describe_edit(work, op == PK_OP_UTIMES ? PK_EDITS_NOTHING : PK_EDITS_FILE);
    pk_check_file(work);
    pk_hold_for_review(work);
    return pk_end(work);
}

// Changes of mode, owner and size were judged by the path hooks, or when the file was opened.
PK_INLINE int check_times(struct dentry *dentry, const struct iattr *attributes)
{
    __u32 changed = attributes->ia_valid;
    if (!(changed & (ATTR_ATIME | ATTR_MTIME)) || (changed & (ATTR_MODE | ATTR_UID | ATTR_GID | ATTR_SIZE)))
        return 0;
    return check_attribute(PK_OP_UTIMES, dentry);
}

PK_WITH_OR_WITHOUT_IDMAP(inode_setattr, check_times)

SEC("lsm/inode_setxattr")
int BPF_PROG(inode_setxattr, void *idmap, struct dentry *dentry)
{
    return check_attribute(PK_OP_SETXATTR, dentry);
}

SEC("lsm/inode_removexattr")
int BPF_PROG(inode_removexattr, void *idmap, struct dentry *dentry)
{
    return check_attribute(PK_OP_REMOVEXATTR, dentry);
}

// A kernel without these two sends ACLs through the two above.
PK_IF_PRESENT("lsm/inode_set_acl")
int BPF_PROG(inode_set_acl, void *idmap, struct dentry *dentry)
{
    return check_attribute(PK_OP_SETXATTR, dentry);
}

PK_IF_PRESENT("lsm/inode_remove_acl")
int BPF_PROG(inode_remove_acl, void *idmap, struct dentry *dentry)
{
    return check_attribute(PK_OP_REMOVEXATTR, dentry);
}

// file_setattr(2) does by name what chattr does with an ioctl, and passes no other hook.
PK_IF_PRESENT("lsm/inode_file_setattr")
int BPF_PROG(inode_file_setattr, struct dentry *dentry)
{
    return check_attribute(PK_OP_IOCTL, dentry);
}
