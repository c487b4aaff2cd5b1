// Calls that the kernel holds for review. Each is handed to a picket-review, whose decisions are logged.
#pragma once

#include "event/record.h"

void holds_add(const struct action *action);
