// picket-fleet on a host: it fetches bundles for the daemon to judge, and sends its heartbeats.
#pragma once

// Its channels are those of control/link.h. It runs until the daemon has gone, and returns the exit status.
int agent_run(void);
