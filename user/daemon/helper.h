// An unprivileged program that the daemon keeps running, and talks to without ever waiting for it.
#pragma once

#include <sys/socket.h>

#include "daemon/daemon.h"

struct helper {
    const char *program;
    void (*on_start)(void); // Each time; what the last one knew is gone.
    void (*on_message)(void *message);
    size_t message_bytes; // Of every message from it.

    pid_t pid;
    int channel;
    struct event *readable, *restart;
};

// Starts it, and again whenever it ends.
int helper_start(struct helper *helper);
// Does nothing while it is down. One that has stopped reading is replaced.
void helper_send(struct helper *helper, const struct msghdr *packet);
