// Trips a sandbox for a tripwire or a retry storm.
#pragma once

#include "daemon/record/journal.h"

extern const struct observer watch_observer;
