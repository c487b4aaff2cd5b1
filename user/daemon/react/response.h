// Freezing and killing a tripped sandbox. The kernel already denies it everything.
#pragma once

#include "daemon/state/daemon.h"

// Trips it for what the kernel did not judge, unless the response is only an alert.
void response_begin(struct sandbox *sandbox, enum pk_response response);
// Has every tripped sandbox dealt with as soon as the loop is free.
void response_schedule(void);
bool response_is_kill(const struct sandbox *sandbox);
// Does whatever is still to be done. It may end the sandbox, so the pointer must not be used again.
void response_carry_out(struct sandbox *sandbox);
// Lets it go on, if it was tripped.
void response_lift(struct sandbox *sandbox);

int request_thaw(struct request *request);
