// Ships the host's log to the fleet's stream, from a thread and a connection of its own, so that no policy
// waits behind a backlog.
#pragma once

#include "fleet/connection.h"

// `outbox` is a socket that outbox_serve answers. `like` gives the credentials. It runs until the socket's
// other end closes.
int forwarder_start(const struct connection *like, int outbox);
// Sets "shipped" (the cursor), "waiting" (the records after it) and, while it cannot ship, "problem".
void forwarder_describe(cJSON *object);
