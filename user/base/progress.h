// One line on stderr that says how far long work has got. It shows only on a terminal that no
// full-screen program has, and only once the work has taken a while.
#pragma once

#include "base/memory.h"

// Whether it is time to show the line again. Cheap enough to ask at every small step.
bool progress_is_due(void);
PRINTF_LIKE(1) void progress_show(const char *format, ...);
// Call it before printing anything else.
void progress_clear(void);
