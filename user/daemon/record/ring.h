// Reads the kernel's events into the log.
#pragma once

#include <stdint.h>

int ring_start(void);
// Moves all that is in the ring now into the log.
void ring_drain(void);
// The bytes that wait in it now, and the most that did in the last minute.
uint64_t ring_used_bytes(void);
uint64_t ring_peak_bytes(void);
