// Requests that `requires-approval` files, and their answers.
#pragma once

#include "daemon/state/daemon.h"
#include "event/record.h"

// Files a request for a denied exec, or marks one used, and adds its id to the event's members.
// Returns a new request's particulars for the log, or NULL.
cJSON *approvals_observe(struct sandbox *sandbox, const struct decoded_event *event, struct buffer *members);
// Takes back what was approved and never run.
void approvals_revoke(const struct sandbox *sandbox);

int request_approvals(struct request *request);
int request_answer(struct request *request);
