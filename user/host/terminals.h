// Which terminal a sandbox can draw on.
#pragma once

#include <sys/types.h>

// A launcher whose command has the terminal that `descriptor` is open on, or 0.
pid_t terminals_find_launcher(int descriptor);
