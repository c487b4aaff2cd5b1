// The bytes of a file or a pipe, decompressed if they are gzip.
#pragma once

#include <sys/types.h>
#include <zlib.h>

#include "base/memory.h"

struct input {
    int file;
    bool is_cut; // Out: it ended within compressed data.
    enum {
        INPUT_UNDECIDED,
        INPUT_PLAIN,
        INPUT_COMPRESSED
    } format;
    unsigned char *unread;
    z_stream stream;
};

#define AUTO_INPUT CLEANUP(input_free)

// Returns how many bytes it read, which is 0 only at the end.
ssize_t input_read(struct input *input, char *bytes, size_t room);
// Leaves the file open.
void input_free(struct input *input);
