// "Enforcing" is only said after a canary was refused.
#pragma once

#include <stdint.h>

// One proof serves for a second.
int proof_renew(void);
// When the last canary was refused, from boot. 0 if none has been.
uint64_t proof_time(void);
