// Reads the kernel's events into the log.
#pragma once

#include "event/record.h"

// `on_held` gets each call that the kernel holds, which has no verdict to log yet. It must not read the ring.
int ring_start(void (*on_held)(const struct action *action));
// Moves all that is in the ring now into the log.
void ring_drain(void);
// The bytes that wait in it now, and the most that did in the last minute.
uint64_t ring_used_bytes(void);
uint64_t ring_peak_bytes(void);
