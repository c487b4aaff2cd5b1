// Freezing and killing a tripped sandbox. The kernel already denies it everything.
#pragma once

#include "daemon/state/daemon.h"

// Has every tripped sandbox dealt with as soon as the loop is free.
void response_schedule(void);
