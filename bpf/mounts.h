// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Some hooks get a dentry but no mount. It has a path under each mount of its file
// system in the task's namespace; the task could have used any of them.
#pragma once

#include "compat/files.h"
#include "hook.h"

#define PK_MAX_MOUNTS_OF_FILESYSTEM (1 << 17)

struct pk_mount_search {
    struct pk_work *work;
    void *start;
    struct mnt_namespace *namespace;
};

// Moves to the next mount. Returns 1 with its path in the target text, 0 if it has none, -1 at the end.
PK_INLINE int pk_next_mount(const struct pk_mount_search *search)
{
    struct pk_work *work = search->work;
    struct mount *mount = NULL;
    if (!pk_mounts_next(search->start, &work->scratch_pointer, &mount))
        return -1;
    if (!mount || BPF_CORE_READ(mount, mnt_ns) != search->namespace)
        return 0;
    return pk_locate(work, PK_TEXT_TARGET, __builtin_preserve_access_index(&mount->mnt), work->dentry);
}

// Runs `step` on each mount, newest first. It leaves the mount of its choice in work->scratch_number,
// and the path under that ends up in the target text. Returns whether there is one.
PK_INLINE bool pk_choose_mount(struct pk_work *work, struct dentry *dentry, long (*step)(__u32, void *))
{
    struct task_struct *task = pk_current();
    struct super_block *filesystem = BPF_CORE_READ(dentry, d_sb);
    struct pk_mount_search search = {
        .work = work,
        .start = pk_mounts_start(filesystem),
        .namespace = BPF_CORE_READ(task, nsproxy, mnt_ns),
    };
    work->dentry = dentry;
    work->scratch_pointer = search.start;
    work->scratch_number = 0;
    bpf_loop(PK_MAX_MOUNTS_OF_FILESYSTEM, step, &search, 0);
    return work->scratch_number &&
           pk_locate(work, PK_TEXT_TARGET, (struct vfsmount *)work->scratch_number, dentry);
}
