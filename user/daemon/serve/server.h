// The control sockets. No client can make the daemon wait.
#pragma once

// Binds them. Connections queue until the loop runs.
int server_start(void);
