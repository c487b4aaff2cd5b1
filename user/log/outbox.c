#include "log/outbox.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <time.h>

#include "base/error.h"
#include "base/files.h"
#include "base/packet.h"
#include "base/text.h"
#include "log/pages.h"

#define CURSOR_VERSION 1
#define MAX_CURSOR_BYTES 1024

// A cursor that is not saved costs only some records sent twice, so it is not worth stopping for.
static void save_cursor(const struct log_writer *log, const char *path, uint64_t cursor)
{
    static bool has_complained;
    AUTO_FREE char *text = format_string(
        "{\"v\":%d,\"logId\":\"%s\",\"after\":%" PRIu64 ",\"savedAt\":%lld,\"writer\":\"%" PRIu64 "\"}\n",
        CURSOR_VERSION, log->id, cursor, (long long)time(NULL), log->resumed_ns);
    bool has_failed = file_replace(path, text, 0600) < 0;
    if (has_failed && !has_complained)
        say("cannot save how much of the log the fleet has: %s", error_message());
    has_complained = has_failed;
}

// If it is missing, damaged or another log's, forwarding starts from the beginning.
static void load_cursor(const struct log_writer *log, const char *path, struct outbox_reply *reply)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_JSON cJSON *saved =
        file_read(AT_FDCWD, path, MAX_CURSOR_BYTES, &text) == 0 ? cJSON_Parse(text.bytes) : NULL;
    if (json_count(saved, "v", 0) != CURSOR_VERSION || !text_equal(json_string(saved, "logId", ""), log->id))
        return;
    reply->cursor = (uint64_t)json_count(saved, "after", 0);
    reply->saved_at = (uint64_t)json_count(saved, "savedAt", 0);
    // A power cut can take records that had been shipped, and their numbers are then given out again.
    if (strtoull(json_string(saved, "writer", ""), NULL, 10) != log->resumed_ns &&
        reply->cursor > log->resumed_after)
        save_cursor(log, path, reply->cursor = log->resumed_after);
}

static uint64_t segment_of(const struct log_writer *log, uint64_t sequence)
{
    AUTO_VECTOR segments closed = {0};
    if (sequence >= log->from || segments_list(log->directory, sequence + 1, &closed) < 0 || !closed.count)
        return log->from;
    return closed.items[closed.count - 1].from;
}

// Leaves *page closed if there are no records.
static int read_page(const struct log_writer *log, struct outbox_reply *reply, int *page)
{
    AUTO_BUFFER struct buffer lines = {0};
    uint64_t through = reply->through;
    int more = log_read_page(log, &through, &(struct log_filter){0}, &lines);
    TRY(more);
    if (lines.length) {
        AUTO_CLOSE int memory = memfd_create("records", MFD_CLOEXEC);
        TRY(memory < 0 ? fail_errno("cannot make room for a page") : 0);
        TRY(descriptor_write(memory, lines.bytes, lines.length));
        lseek(memory, 0, SEEK_SET);
        *page = take_descriptor(&memory);
    }
    reply->through = through;
    reply->segment = segment_of(log, through);
    reply->length = lines.length;
    reply->is_continued = more == PAGE_ENDS_WITHIN_SEGMENT;
    return 0;
}

int outbox_serve(int socket, const struct log_writer *log, const char *cursor_path)
{
    struct outbox_request request;
    ssize_t length = recv(socket, &request, sizeof request, MSG_DONTWAIT | MSG_TRUNC);
    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (length != sizeof request)
        return fail(EPIPE, "the forwarder has gone");
    if (request.saves)
        save_cursor(log, cursor_path, MIN(request.cursor, log->written_sequence));
    struct outbox_reply reply = {.through = request.after, .last = log->written_sequence};
    snprintf(reply.log_id, sizeof reply.log_id, "%s", log->id);
    AUTO_CLOSE int page = -1;
    if (!request.reads)
        load_cursor(log, cursor_path, &reply);
    else if (read_page(log, &reply, &page) < 0)
        say("cannot forward the log: %s", error_message());
    if (packet_send(socket, (struct packet){&reply, sizeof reply, &page, page >= 0}, MSG_DONTWAIT) < 0)
        return fail_errno("cannot answer the forwarder");
    return 0;
}

int outbox_ask(int socket, struct outbox_request request, struct outbox_reply *reply, struct buffer *lines)
{
    AUTO_CLOSE int page = -1;
    if (packet_send(socket, (struct packet){&request, sizeof request}, 0) < 0 ||
        packet_receive(socket, &(struct packet){reply, sizeof *reply, &page, 1}, 0) != sizeof *reply)
        return fail(EPIPE, "the daemon has gone");
    return reply->length ? descriptor_read(page, reply->length, lines) : 0;
}
