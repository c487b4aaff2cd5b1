// Looks after the log's files: rotation, the disk budget, and signatures.
#pragma once

#include <stdbool.h>

// Opens the log, and publishes its key.
int upkeep_start(void);
// After each write that succeeded.
void upkeep_rotate_if_full(void);
// Adds a signed record to each chain that needs one, if that is due or `is_last`.
void upkeep_sign(bool is_last);
// The regular round. Flush first.
void upkeep_sweep(void);
