// Each sandbox's DNS sockets, and the unprivileged resolver that serves them. The daemon keeps the
// sockets open, so when the resolver dies nobody else can take their ports.
#pragma once

#include "daemon/state/daemon.h"

// Starts the resolver, and again whenever it ends.
int dns_start(void);
// Makes the sockets in the network namespace of `process`, or in ours if that is 0.
int dns_open(struct sandbox *sandbox, pid_t process);
// Moves an attached sandbox's sockets if its processes are now in another network namespace.
void dns_follow(struct sandbox *sandbox);
void dns_close(struct sandbox *sandbox);
// Takes a message of the resolver's, and overwrites it.
void dns_answer(void *message);

// lookups.c
// Turns the resolver's message into the answer to it. Returns false if that has to wait.
bool lookups_answer(struct resolver_message *message);
bool lookups_allow(const struct sandbox *sandbox, const char *host);
