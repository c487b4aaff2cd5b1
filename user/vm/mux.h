// Carries messages and many byte streams over one descriptor between the host and the guest. A stream
// whose reader is slow holds up no other. Neither end trusts the other.
#pragma once

#include <poll.h>

#include "base/buffer.h"
#include "base/json.h"

struct stream {
    uint32_t id;
    int input, output;  // What is sent to the other end, and where its bytes go. -1 once closed.
    bool is_connection; // The output is a socket, to be shut down when its bytes end.
    bool is_paused;     // The input is left unread.

    size_t credit; // How much more may be sent.
    struct buffer pending;
    size_t written;
    bool is_ending;
};

struct mux {
    int channel;
    // A failure ends the mux.
    int (*on_message)(const cJSON *message, void *context);
    void *context;

    VECTOR(struct stream) streams;
    struct buffer incoming, outgoing;
    int output_error; // The first errno, other than a reader's leaving, that lost a standard stream bytes.
};

// Takes the stream's descriptors over.
void mux_add(struct mux *mux, struct stream stream);
// NULL once both of its directions have closed.
struct stream *mux_find(const struct mux *mux, uint32_t id);
cJSON *mux_message(const char *op);
// Takes the message over.
void mux_send(struct mux *mux, cJSON *message);
// Waits until something can be moved or one of `others` is ready, and moves it. Fails with -EPIPE once
// the other end is gone, and with -EPROTO if it makes no sense.
int mux_step(struct mux *mux, struct pollfd *others, size_t count, int timeout_ms);
// Lets the other end go. What has arrived is still delivered by further steps.
void mux_hang_up(struct mux *mux);
void mux_free(struct mux *mux);
