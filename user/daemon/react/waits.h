// Execs and look-ups that wait for the answer to a request, under `run --ask`. Nothing here lets one through:
// each is judged again when its wait ends.
#pragma once

#include "daemon/state/daemon.h"
#include "event/record.h"

// For an exec that the kernel holds. It may be called while the ring is read.
void waits_add_exec(const struct action *action);
// `action` is the refusal that `question` would get. Returns false if it is to get that now.
bool waits_add_lookup(struct sandbox *sandbox, const struct action *action,
                      const struct resolver_message *question);
// For a new resolver, which uses the old one's tickets again.
void waits_forget_lookups(void);
// Ends the waits whose requests are no longer pending.
void waits_notice_answers(const struct sandbox *sandbox);
// After a start, a reload, or a grant's beginning or end. Also answers the requests that it settles.
void waits_follow_policy(struct sandbox *sandbox);
// When the last wait for it ends, from boot. 0 if nothing waits.
uint64_t waits_deadline(const struct approval *approval);
