// Being the host's one daemon: taking up that place, and giving it up.
#pragma once

#include <stdbool.h>

// Takes the lock for good and writes the pid file. With `replaces`, first asks its holder to end.
int instance_claim(bool replaces);
// Tells systemd, if it started this process with Type=notify.
void instance_announce_ready(void);

// server.c: binds the control sockets. Connections queue until the loop runs.
int server_start(void);
// adopt.c: registers the sandboxes that the kernel enforces, logs what waited, and clears away all else.
void adopt_sandboxes(void);
// unload.c: first names and ends every sandbox, so that none goes on unconfined.
int unload(void);
