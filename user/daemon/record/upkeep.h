// Looks after the log's files: rotation, the disk budget, and signatures.
#pragma once

#include <stdbool.h>

// Opens the log, and publishes its key.
int upkeep_start(void);
// After each write that succeeded.
void upkeep_rotate_if_full(void);
// The regular round. It signs the chains if that is due or `is_last`, and writes all that waits.
void upkeep_sweep(bool is_last);
