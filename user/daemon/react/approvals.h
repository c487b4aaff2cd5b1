// Requests that `requires-approval` files.
#pragma once

#include "daemon/record/journal.h"

// Files a request for a denied exec, or marks one used, and names it in the action.
extern const struct observer approvals_observer;

// Takes it out of the kernel, if it was approved and never run.
void approval_revoke(const struct approval *approval);
