// QEMU's user-mode network connects wherever a guest asks, the host's loopback included. A seccomp filter
// makes it wait for our verdict on each address first.
#pragma once

#include "vm/egress.h"

// In the process that becomes QEMU. Sends the gate's other end over the socket.
int gate_install(int socket);
// Returns that end.
int gate_receive(int socket);
// Once it is readable: lets one call go on, or fails it.
void gate_answer(int gate, const struct egress *egress);
