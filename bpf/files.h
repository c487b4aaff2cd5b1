// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#pragma once

#include "faults.h"

int pk_check_file(struct pk_hook *hook);
int pk_allow_if_held(struct pk_hook *hook, __u32 mode);
int pk_log_first_use(struct pk_hook *hook);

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
    hook->dentry = dentry;
    if (pk_check_file(hook) && op == PK_OP_TRUNCATE)
        pk_allow_if_held(hook, FMODE_WRITE);
    // One call is one attempt, and an open that creates or truncates is counted as the open.
    if (op == PK_OP_MKDIR || op == PK_OP_SYMLINK || op == PK_OP_UNLINK || op == PK_OP_RMDIR)
        pk_inject_on_path(hook);
    return pk_end(hook);
}
