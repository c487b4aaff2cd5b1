// Talking to the daemon.
#pragma once

#include "control/message.h"

// Sends a request and waits for the reply. For root, starts the daemon if none is up.
// Fails with -ECONNREFUSED if there is no daemon, and with -EREMOTE if the daemon refuses.
int client_call(const struct message *request, struct message *reply);
// The same for a request that only names a sandbox, which may be NULL.
int client_ask(const char *op, const char *sandbox, struct message *reply);
bool client_daemon_is_up(void);
// Fails inside a sandbox.
int client_require_outside(void);
// Fails with the cause if there is no daemon and none can be started.
int client_ensure_daemon(void);
// Runs picketd with one option. If it fails, what it said becomes the error message.
int client_run_daemon(const char *option);
