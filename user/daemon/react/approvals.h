// Requests that `requires-approval` files, and their answers.
#pragma once

#include "daemon/record/journal.h"

// Files a request for a denied exec, or marks one used, and names it in the action.
extern const struct observer approvals_observer;

// Takes back what was approved and never run.
void approvals_revoke(const struct sandbox *sandbox);

int request_approvals(struct request *request);
int request_answer(struct request *request);
