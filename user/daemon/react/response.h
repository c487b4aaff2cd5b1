// The response to a tripwire or a retry storm: freezing or killing a sandbox that the kernel denies
// everything.
#pragma once

#include "daemon/record/journal.h"

// Counts retries, and trips a sandbox that passes a cap.
extern const struct observer response_observer;

// Has every tripped sandbox dealt with as soon as the loop is free.
void response_schedule(void);
