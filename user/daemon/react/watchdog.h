// Notices when enforcement is taken away, mends that, and freezes the sandboxes that ran without it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Before the programs are loaded or adopted, which needs ftrace.
void watchdog_prepare(void);
// The regular round. It looks once a second, unless `is_last`.
void watchdog_sweep(bool is_last);
// Fails, with the fix, while something could not be mended.
int watchdog_check(void);
// "Enforcing" is only said after a canary was refused. One proof serves for a second.
int watchdog_prove(void);
// When the last was, from boot, or 0.
uint64_t watchdog_proven_ns(void);
