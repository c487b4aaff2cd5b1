// QEMU's user-mode network connects wherever a guest asks, the host's loopback included. A seccomp filter
// makes it wait for our verdict on each address first.
#pragma once

#include "vm/egress.h"

// In the process that becomes QEMU. Sends the filter's notification descriptor over the socket.
int connect_filter_install(int socket);
// Returns that descriptor.
int connect_filter_receive(int socket);
// Once it is readable: lets one call go on, or fails it.
void connect_filter_answer(int filter, const struct egress *egress);
