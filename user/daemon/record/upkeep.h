// Looks after the log's files: rotation, the disk budget, and signatures.
#pragma once

#include <stdbool.h>

// Opens the log, and publishes its key.
int upkeep_start(void);
// After each write that succeeded.
void upkeep_rotate_if_full(void);
// The regular round. With `is_last`, signs all that is unsigned, whether or not that is due.
void upkeep_sweep(bool is_last);
