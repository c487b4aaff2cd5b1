// The control protocol. A connection carries one request and one reply. Each is a line of JSON,
// followed by as many raw bytes as its "payloadBytes" says. A reply with "error" is a refusal.
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "shared/tables.h"

#define PROTOCOL_VERSION 1
#define MAX_REQUEST_LINE_BYTES (4 << 20)
#define MAX_PAYLOAD_BYTES PK_MAX_TABLE_BYTES
// Between the kernel starting to deny everything and the kill, so that programs can report the errors.
#define EXPIRY_GRACE_MS 1000
// The most that `run --ask-timeout` takes.
#define MAX_ASK_MS (24 * 3600 * 1000ULL)

// Queued to a launcher when its sandbox has raised an alert. By default it is ignored.
#define WAKE_SIGNAL SIGURG
#define WAKE_VALUE 0x7069636b

#define INSIDE_REFUSAL "inside a sandbox, only `picket why` works, besides a harness's `picket hook`"

// What comes with the reply to "start-cache".
enum {
    START_CACHE_TABLES,
    START_CACHE_INDEX,
    START_CACHE_INOTIFY,
    START_CACHE_DESCRIPTORS
};

struct message {
    cJSON *body;
    struct buffer payload;
    // Sent with a reply's first byte. message_free does not close them.
    int descriptors[START_CACHE_DESCRIPTORS];
    size_t descriptor_count;
};

#define AUTO_MESSAGE CLEANUP(message_free)

struct message message_request(const char *op);
// All but the payload.
void message_encode_line(const struct message *message, struct buffer *bytes);
void message_encode(const struct message *message, struct buffer *bytes);
// Takes what has arrived so far, and may be called again with more. Returns 1 once the message is whole.
int message_decode(struct buffer *bytes, size_t line_limit, struct message *message);
// Finds the `count` sets of tables that must make up the whole payload.
int message_split_tables(const struct message *message, size_t count, struct pk_tables_header **parts);
void message_free(struct message *message);
