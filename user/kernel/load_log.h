// What libbpf and the verifier say while the programs load.
#pragma once

void load_log_start(void);
// Saves all of it in LOAD_LOG, and fails with the program that was refused and the reason.
int load_log_blame(void);
