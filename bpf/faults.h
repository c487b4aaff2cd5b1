// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Failing, on purpose, what the policy allows. Each of these is a hook's last step before it ends.
#pragma once

#include "hook.h"

// Counts an attempt on the fault `rule`, and returns whether it has made the request fail.
// `is_same_attempt` fails it again, uncounted and unlogged.
int pk_inject(struct pk_work *work, __u32 rule, __u32 is_same_attempt);
// The same for the fault, if any, on the request's paths.
int pk_inject_on_path(struct pk_work *work);

// For a request whose last scan was of a destination.
PK_INLINE bool pk_inject_on_destination(struct pk_work *work)
{
    return work->has_faults && pk_inject(work, pk_marked_rule(&work->request, PK_NETWORK_FAULT), false);
}
