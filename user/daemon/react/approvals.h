// Requests for approval: of a command that is marked `requires-approval`, or under --ask of an unlisted name.
#pragma once

#include "daemon/record/journal.h"

// Files a request for a denied exec, or marks one used, and names it in the action.
extern const struct observer approvals_observer;

// What tells one request from another. The kernel gives an exec its key, and approval_set_key a look-up.
uint64_t approval_key(const struct action *action);
void approval_set_key(struct action *action, const char *host);
// NULL if there is none. Each of these is valid until the next request is filed.
struct approval *approvals_find(const struct sandbox *sandbox, const char *id);
const struct approval *approvals_find_name(const struct sandbox *sandbox, const char *host);
// The pending request for a held action, which is filed and logged if there is none.
struct approval *approvals_file(struct sandbox *sandbox, const struct action *action);

// Both take `answer` over, whose members say who gave it.
int approval_approve(struct sandbox *sandbox, struct approval *approval, cJSON *answer);
int approval_reject(struct sandbox *sandbox, struct approval *approval, cJSON *answer);
// Takes it out of the kernel, if it was approved and never run.
void approval_revoke(const struct approval *approval);

// granted.c
bool approvals_have_grants(const struct sandbox *sandbox);
// Approves a held exec if a grant names it. Returns whether it did.
bool approvals_grant(struct sandbox *sandbox, const struct action *action);
// Answers the pending requests that the rules and grants now settle.
void approvals_follow_policy(struct sandbox *sandbox);

// For granted.c: what a request for the action would hold.
cJSON *approval_details(const struct action *action);
