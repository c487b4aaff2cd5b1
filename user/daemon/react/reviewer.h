// A call that the kernel holds, and the picket-review that sees to it.
#pragma once

#include "daemon/state/daemon.h"
#include "event/record.h"

struct reviewer {
    pid_t pid; // 0 while there is none.
    struct event *channel;
};

int reviewer_start(struct reviewer *reviewer, const struct sandbox *sandbox, const struct action *action,
                   event_callback_fn on_readable, void *context);
// Kills it, if there is one, and returns its wait status.
int reviewer_end(struct reviewer *reviewer);

// An event can have waited in the ring for a daemon, long after its call was denied.
bool hold_is_open(const struct pk_event *head);
// Unless it has passed, the kernel then denies the call and logs it.
void hold_release(const struct pk_event *head, bool has_passed);
