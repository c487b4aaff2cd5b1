// Ships the host's log to the fleet's stream, from a thread and a connection of its own, so that no policy
// waits behind a backlog.
#pragma once

#include "fleet/connection.h"

// Call it once. It runs until the other end of `outbox`, a socket that outbox_serve answers, closes.
int forwarder_start(const char *credentials, int outbox);
// Sets "shipped" (the cursor), "waiting" (the records after it) and, while it cannot ship, "problem".
void forwarder_describe(cJSON *object);
