// Notices when enforcement is taken away, mends that, and freezes the sandboxes that ran without it.
#pragma once

#include <stdbool.h>

// Before the programs are loaded or adopted, which needs ftrace.
void watchdog_prepare(void);
// The regular round. It looks once a second, unless `is_last`.
void watchdog_sweep(bool is_last);
// Fails, with the fix, while something could not be mended.
int watchdog_check(void);
