// Between picketd and the picket-fleet that it starts, on a SOCK_SEQPACKET channel. A packet is a JSON
// object with an "op"; a payload travels beside it, in a memfd. picketd believes none of it.
// It speaks first, once, with "heartbeatSeconds" and the host's credentials as the payload. Then it answers
//   "bundle"   whose payload is what the server had, with "refused" and "changed", and
//   "status"   with the host's heartbeat.
#pragma once

#include "control/message.h"

// picket-fleet's second channel, on which it gets the log.
#define LINK_LOG_CHANNEL 4

// `flags` are those of send and recv.
int link_send(int channel, const struct message *message, int flags);
// Fails with -EAGAIN if nothing waits, and with -EPIPE once the other end has gone.
int link_receive(int channel, struct message *message, int flags);
