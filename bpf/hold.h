// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#pragma once

#include "hook.h"

// Turns a denial for want of review into a restart of the call, and returns whether it did.
int pk_hold(struct pk_work *work);

// Global only so that the verifier reads each once.
int pk_deliver(__u32 signal, __u32 awaited);
int pk_interrupt(void);

// A file hook's last step before it ends.
PK_INLINE void pk_hold_for_review(struct pk_work *work)
{
    const struct pk_request *request = &work->request;
    __u32 op = request->event.op;
    // No review could cover what is later written through a second name.
    bool adds_name = op == PK_OP_LINK && request->review.target;
    if (pk_awaits_review(request) && !adds_name && op != PK_OP_TRUNCATE && op != PK_OP_IOCTL)
        pk_hold(work);
}
