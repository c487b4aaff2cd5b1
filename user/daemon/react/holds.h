// Calls that the kernel holds for review. Each is handed to a picket-review, whose decisions are logged.
#pragma once

#include "daemon/record/journal.h"

extern const struct observer holds_observer;
