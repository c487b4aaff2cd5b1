// picket-fleet on a host: it fetches bundles for the daemon to judge, and sends its heartbeats.
#pragma once

// The channels are those of control/link.h. Returns the exit status, once the daemon has gone.
int agent_run(int channel, int log_channel);
