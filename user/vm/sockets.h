// TCP sockets at the policy's endpoints, for both ends of the mux.
#pragma once

#include <sys/socket.h>

#include "shared/tables.h"
#include "vm/mux.h"

// Returns whether it is an IP address.
bool sockets_read_address(const struct sockaddr_storage *address, struct pk_endpoint *endpoint);
// Each returns a socket that does not block, or -1. Connecting may still fail later.
int sockets_listen(const struct pk_endpoint *endpoint);
int sockets_connect(const struct pk_endpoint *endpoint);
// Takes the socket over, and makes a stream of it. With -1, the stream is refused.
void sockets_carry(struct mux *mux, uint32_t stream, int connection);
