// Taking over from an earlier daemon, which may have been killed at any point.
#pragma once

// Registers the sandboxes that the kernel enforces, logs what waited, and clears away all else.
void adopt_sandboxes(void);
