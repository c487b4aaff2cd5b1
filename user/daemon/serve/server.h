// The control sockets. No client can make the daemon wait.
#pragma once

#include "daemon/state/daemon.h"

// Binds them. Connections queue until the loop runs.
int server_start(void);
