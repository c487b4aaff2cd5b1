#include "vm/mux.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/files.h"

#define WINDOW_BYTES (256 << 10)
#define CHUNK_BYTES (32 << 10)
// The job holds a policy, arguments and an environment.
#define MAX_FRAME_BYTES (32 << 20)

enum frame_kind {
    FRAME_MESSAGE,
    FRAME_DATA,
    FRAME_END,     // No more data will come.
    FRAME_CREDIT,  // This many bytes were delivered. None follow the header.
    FRAME_REFUSAL, // No more data can be delivered.
};

struct frame {
    uint32_t kind, stream, length;
};

static void send_frame(struct mux *mux, enum frame_kind kind, uint32_t stream, const void *bytes,
                       size_t length)
{
    if (mux->channel < 0)
        return;
    buffer_add(&mux->outgoing, &(struct frame){kind, stream, (uint32_t)length}, sizeof(struct frame));
    if (bytes)
        buffer_add(&mux->outgoing, bytes, length);
}

void mux_add(struct mux *mux, struct stream stream)
{
    stream.credit = WINDOW_BYTES;
    vector_push(&mux->streams, stream);
    if (stream.input < 0)
        send_frame(mux, FRAME_END, stream.id, NULL, 0);
    if (stream.output < 0)
        send_frame(mux, FRAME_REFUSAL, stream.id, NULL, 0);
}

struct stream *mux_find(const struct mux *mux, uint32_t id)
{
    vector_each(stream, &mux->streams)
        if (stream->id == id)
            return stream;
    return NULL;
}

cJSON *mux_message(const char *op)
{
    cJSON *message = json_object();
    json_set_string(message, "op", op);
    return message;
}

void mux_send(struct mux *mux, cJSON *message)
{
    AUTO_FREE char *text = json_text(message);
    send_frame(mux, FRAME_MESSAGE, 0, text, strlen(text));
    cJSON_Delete(message);
}

static void read_input(struct mux *mux, struct stream *stream)
{
    char chunk[CHUNK_BYTES];
    ssize_t length = read(stream->input, chunk, MIN(sizeof chunk, stream->credit));
    if (length > 0) {
        stream->credit -= (size_t)length;
        send_frame(mux, FRAME_DATA, stream->id, chunk, (size_t)length);
    } else if (length == 0 || (errno != EAGAIN && errno != EINTR)) {
        close_descriptor(&stream->input);
        send_frame(mux, FRAME_END, stream->id, NULL, 0);
    }
}

// A standard stream is shared with other processes, so it stays blocking, and gets no more at a time
// than poll promises room for.
static void write_output(struct mux *mux, struct stream *stream)
{
    size_t most = fcntl(stream->output, F_GETFL) & O_NONBLOCK ? WINDOW_BYTES : PIPE_BUF;
    size_t before = stream->written;
    ssize_t length;
    do {
        length = write(stream->output, stream->pending.bytes + stream->written,
                       MIN(most, stream->pending.length - stream->written));
        stream->written += (size_t)MAX(length, 0);
    } while (length > 0 && stream->written < stream->pending.length &&
             poll(&(struct pollfd){stream->output, POLLOUT}, 1, 0) > 0);
    if (length >= 0 || errno == EAGAIN || errno == EINTR) {
        send_frame(mux, FRAME_CREDIT, stream->id, NULL, stream->written - before);
        return;
    }
    if (stream->id <= STDERR_FILENO && errno != EPIPE && !mux->output_error)
        mux->output_error = errno;
    close_descriptor(&stream->output);
    send_frame(mux, FRAME_REFUSAL, stream->id, NULL, 0);
}

static int take_frame(struct mux *mux, const struct frame *frame, const char *payload)
{
    if (frame->kind == FRAME_MESSAGE) {
        AUTO_JSON cJSON *message = cJSON_ParseWithLength(payload, frame->length);
        return message ? mux->on_message(message, mux->context) : fail(EPROTO, "a message is not JSON");
    }
    // What was sent before the other end heard that a stream had closed.
    struct stream *stream = mux_find(mux, frame->stream);
    if (!stream)
        return 0;
    if (frame->kind == FRAME_DATA && stream->output >= 0) {
        buffer_drop_front(&stream->pending, stream->written);
        stream->written = 0;
        if (stream->pending.length + frame->length > WINDOW_BYTES)
            return fail(EPROTO, "a stream brought more than was asked for");
        buffer_add(&stream->pending, payload, frame->length);
    }
    if (frame->kind == FRAME_CREDIT)
        stream->credit = MIN(stream->credit + frame->length, WINDOW_BYTES);
    if (frame->kind == FRAME_REFUSAL)
        close_descriptor(&stream->input);
    stream->is_ending |= frame->kind == FRAME_END;
    return 0;
}

static int receive(struct mux *mux)
{
    char chunk[2 * CHUNK_BYTES];
    ssize_t length = read(mux->channel, chunk, sizeof chunk);
    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (length <= 0)
        return fail(EPIPE, "the other end is gone");
    buffer_add(&mux->incoming, chunk, (size_t)length);
    size_t used = 0;
    for (struct frame frame; mux->incoming.length - used >= sizeof frame;) {
        memcpy(&frame, mux->incoming.bytes + used, sizeof frame);
        size_t carried = frame.kind <= FRAME_DATA ? frame.length : 0;
        if (frame.kind > FRAME_REFUSAL || carried > MAX_FRAME_BYTES)
            return fail(EPROTO, "a frame is malformed");
        if (mux->incoming.length - used - sizeof frame < carried)
            break;
        TRY(take_frame(mux, &frame, mux->incoming.bytes + used + sizeof frame));
        used += sizeof frame + carried;
    }
    buffer_drop_front(&mux->incoming, used);
    return 0;
}

// A failure to write shows at the next read.
static int transmit(struct mux *mux)
{
    ssize_t length =
        mux->outgoing.length ? write(mux->channel, mux->outgoing.bytes, mux->outgoing.length) : 0;
    buffer_drop_front(&mux->outgoing, (size_t)MAX(length, 0));
    return mux->outgoing.length > 2 * (size_t)MAX_FRAME_BYTES ? fail(EPROTO, "the other end does not read")
                                                              : 0;
}

static void retire_streams(struct mux *mux)
{
    size_t kept = 0;
    vector_each(stream, &mux->streams) {
        if (stream->is_ending && stream->output >= 0 && stream->written == stream->pending.length) {
            if (stream->is_connection)
                shutdown(stream->output, SHUT_WR);
            close_descriptor(&stream->output);
        }
        if (stream->input >= 0 || stream->output >= 0)
            mux->streams.items[kept++] = *stream;
        else
            buffer_free(&stream->pending);
    }
    mux->streams.count = kept;
}

int mux_step(struct mux *mux, struct pollfd *others, size_t count, int timeout_ms)
{
    size_t total = 1 + 2 * mux->streams.count + count;
    AUTO_FREE struct pollfd *watched = allocate(total * sizeof *watched);
    struct pollfd *next = watched;
    *next++ = (struct pollfd){mux->channel, POLLIN | (mux->outgoing.length ? POLLOUT : 0)};
    vector_each(stream, &mux->streams) {
        bool may_send = stream->credit && !stream->is_paused && mux->outgoing.length < WINDOW_BYTES;
        *next++ = (struct pollfd){may_send ? stream->input : -1, POLLIN};
        *next++ = (struct pollfd){stream->written < stream->pending.length ? stream->output : -1, POLLOUT};
    }
    for (size_t index = 0; index < count; index++)
        next[index] = (struct pollfd){others[index].fd, others[index].events};
    if (poll(watched, total, timeout_ms) < 0 && errno != EINTR)
        return fail_errno("cannot wait");
    for (size_t index = 0; index < count; index++)
        others[index].revents = next[index].revents;

    next = watched + 1;
    vector_each(stream, &mux->streams) {
        if (next++->revents)
            read_input(mux, stream);
        if (next++->revents)
            write_output(mux, stream);
    }
    if (watched->revents & ~POLLOUT)
        TRY(receive(mux));
    retire_streams(mux);
    return transmit(mux);
}

void mux_hang_up(struct mux *mux)
{
    close_descriptor(&mux->channel);
    buffer_free(&mux->outgoing);
    vector_each(stream, &mux->streams) {
        close_descriptor(&stream->input);
        stream->is_ending = true;
        if (stream->is_connection)
            close_descriptor(&stream->output);
    }
    retire_streams(mux);
}

void mux_free(struct mux *mux)
{
    vector_each(stream, &mux->streams)
        close_descriptor(&stream->output);
    mux_hang_up(mux);
    free(mux->streams.items);
    buffer_free(&mux->incoming);
}
