// Calls that the kernel holds for review. Each is handed to a picket-review, whose decisions are logged.
#pragma once

#include "daemon/state/daemon.h"
#include "event/record.h"

// For an event with PK_EVENT_HELD.
void holds_observe(const struct decoded_event *event);
