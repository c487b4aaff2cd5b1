// The host's end of the command's standard streams and terminal.
#pragma once

#include <termios.h>

#include "vm/mux.h"

struct host_streams {
    struct mux *mux;
    int terminal; // The first standard stream that is one, or -1.
    struct termios settings;
    bool is_raw;
};

// Adds them to the mux, and tells the guest of them in its job. Nothing is read from them yet.
void streams_connect(struct host_streams *streams, struct mux *mux, cJSON *job);
// Starts reading, and hands the keyboard to the guest, unless this job is in the background.
void streams_take_input(struct host_streams *streams);
// Puts the terminal back as it was.
void streams_release(struct host_streams *streams);
void streams_send_size(const struct host_streams *streams);
