// The regular round, for all that announces itself in no other way.
#pragma once

void sweep_start(void);
// Logs and signs all that waits, before the daemon ends.
void sweep_last(void);
