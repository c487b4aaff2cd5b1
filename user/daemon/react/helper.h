// An unprivileged program that the daemon keeps running, and talks to without ever waiting for it.
#pragma once

#include "base/packet.h"
#include "daemon/state/daemon.h"

struct helper {
    const char *program;
    void (*on_start)(void); // Each time; what the last one knew is gone.
    void (*on_message)(void *message);
    size_t message_bytes; // Of every message from it.
    // In place of those two, for one that reads its channel itself. A failure replaces the program.
    int (*serve)(int channel);
    int (*serve_second)(int channel); // If set, it gets another channel, on the next descriptor.

    pid_t pid;
    struct event *channel, *second_channel; // Each holds its descriptor. NULL while the program is down.
    struct event *restart;
};

// Starts one of our programs once. `second` follows its channel; it and `input` may be -1.
int helper_spawn(const char *name, int input, int channel, int second, pid_t *pid);
// Starts it, and again whenever it ends.
int helper_start(struct helper *helper);
// Does nothing while it is down. One that has stopped reading is replaced.
void helper_send(struct helper *helper, struct packet packet);
