// The daemon's end of forwarding. It hands the log to the forwarder, which has no right to read it, and
// keeps the cursor: the last sequence number that the server has acknowledged.
#pragma once

#include "log/writer.h"

#define OUTBOX_ID_BYTES 64

// One message each way on a SOCK_SEQPACKET socket.
struct outbox_request {
    uint64_t after;
    uint64_t cursor; // If `saves`, the new one.
    uint32_t reads, saves;
};

// If `length` is not 0, a descriptor of that many bytes of records comes with it.
struct outbox_reply {
    char log_id[OUTBOX_ID_BYTES];
    uint64_t cursor, saved_at; // Unless the request `reads`. The second is in seconds since 1970.
    uint64_t through;          // These are all the records that are left after `after` and up to this.
    uint64_t segment;          // Where the one that holds them starts.
    uint64_t last;             // Of the whole log.
    uint64_t length;
    uint64_t is_continued; // The rest of a closed segment follows.
};

// Answers one request, and never waits. Fails once the other end has closed. The cursor's directory exists.
int outbox_serve(int socket, const struct log_writer *log, const char *cursor_path);
// The forwarder's call. Appends to `lines`.
int outbox_ask(int socket, struct outbox_request request, struct outbox_reply *reply, struct buffer *lines);
