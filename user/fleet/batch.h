// One message of the events stream: a run of a log's lines as they are on the host, under a header that
// says which sequence numbers it accounts for.
//
// It carries no Nats-Msg-Id. Those are shared by the whole stream, so one host could claim another's, and
// the server forgets them after minutes. Readers drop what they have seen instead.
#pragma once

#include "fleet/connection.h"
#include "log/outbox.h"

#define BATCH_HEADER "Picket-Batch"
#define BATCH_VERSION 1
// More than the header can take.
#define BATCH_HEADER_BYTES 256

struct batch {
    char log_id[OUTBOX_ID_BYTES];
    uint64_t after, through; // A number in this range that has no line had been removed on the host.
    uint64_t segment;        // Where the one that holds these starts.
    bool is_continued;       // The record that stands in for removed ones may be in the next batch.
    const char *lines;
    size_t length;
};

int batch_store(const struct batch *batch, struct connection *connection);
// Returns false if it is not one. The lines stay the message's.
bool batch_from_message(natsMsg *message, struct batch *batch);

// reassembly.c. Appends to `lines`. What is no record becomes a line that is none either. `time_ns` is when
// the server stored it. With `qualifies`, a sandbox becomes ID@HOST, so that no view can mix up two hosts'.
void reassembly_take(natsMsg *message, uint64_t time_ns, bool qualifies, struct buffer *lines);
