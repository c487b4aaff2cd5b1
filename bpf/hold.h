// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#pragma once

#include "hook.h"

// Turns a denial into a restart of the call, if picket-review has to see that call first.
int pk_hold_denial(struct pk_work *work);

// Global only so that the verifier reads each once.
int pk_hold(struct pk_work *work, __u64 key);
int pk_deliver(__u32 signal, __u32 awaited);
int pk_interrupt(void);

// `question` tells a thread's holds apart.
PK_INLINE __u64 pk_hold_key(__u64 question)
{
    const struct task_struct *task = pk_task();
    return task->start_boottime ^ (__u64)task->pid << 40 ^ question;
}

// A file hook's last step before it ends.
PK_INLINE void pk_hold_for_review(struct pk_work *work)
{
    if (work->request.error)
        pk_hold_denial(work);
}
