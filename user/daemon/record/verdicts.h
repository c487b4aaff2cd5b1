// Verdicts that the daemon gives, and the kernel never sees. Each is logged after all that the kernel has
// sent.
#pragma once

#include "daemon/record/journal.h"

// Stamps an action with the time now, and logs it. Returns the length of the record's members.
size_t verdicts_add(struct sandbox *sandbox, struct action *action);
// The same, but one that repeats the last is only counted: for a look-up, or a request from inside.
void verdicts_add_refusal(struct sandbox *sandbox, struct action *action);
// Logs that count.
void verdicts_add_repeats(struct sandbox *sandbox);
