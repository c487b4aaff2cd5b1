// natsConnection_Connect with a deadline that holds. In libnats 3.4 the TLS handshake has none, and the wait
// for the server's answer after it turns into an endless loop when its own runs out.
#pragma once

#include <nats/nats.h>

// Each of the server's addresses has that long. Too slow a server is NATS_TIMEOUT.
natsStatus dial(natsConnection **nats, natsOptions *options, int seconds);
