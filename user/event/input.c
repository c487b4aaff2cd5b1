// Not gzread, which says nothing when it drops plain text that follows compressed data.
#include "event/input.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/error.h"

#define UNREAD_BYTES (64 << 10)
#define GZIP_MAGIC "\x1f\x8b"
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

static ssize_t read_file(const struct input *input, void *bytes, size_t room)
{
    ssize_t length = TEMP_FAILURE_RETRY(read(input->file, bytes, room));
    return length < 0 ? fail_errno("cannot read") : length;
}

// Until `wanted` bytes are waiting, or the file ends.
static int fill(struct input *input, size_t wanted)
{
    z_stream *stream = &input->stream;
    if (!input->unread)
        stream->next_in = input->unread = allocate(UNREAD_BYTES);
    for (ssize_t length = 1; length && stream->avail_in < wanted; stream->avail_in += (uInt)length) {
        stream->next_in = memmove(input->unread, stream->next_in, stream->avail_in);
        TRY(length = read_file(input, input->unread + stream->avail_in, UNREAD_BYTES - stream->avail_in));
    }
    return 0;
}

static int decide_format(struct input *input)
{
    z_stream *stream = &input->stream;
    TRY(fill(input, strlen(GZIP_MAGIC)));
    input->format = INPUT_PLAIN;
    if (stream->avail_in < strlen(GZIP_MAGIC) || memcmp(stream->next_in, GZIP_MAGIC, strlen(GZIP_MAGIC)) != 0)
        return 0;
    input->format = INPUT_COMPRESSED;
    int result = stream->state ? inflateReset(stream) : inflateInit2(stream, GZIP_WINDOW_BITS);
    return result == Z_OK ? 0 : fail(ENOMEM, "cannot decompress: %s", zError(result));
}

static ssize_t read_plain(struct input *input, char *bytes, size_t room)
{
    z_stream *stream = &input->stream;
    if (!stream->avail_in)
        return read_file(input, bytes, room);
    size_t length = MIN(room, stream->avail_in);
    memcpy(bytes, stream->next_in, length);
    stream->next_in += length;
    stream->avail_in -= (uInt)length;
    return (ssize_t)length;
}

// May return 0 before the end.
static ssize_t read_compressed(struct input *input, char *bytes, size_t room)
{
    z_stream *stream = &input->stream;
    TRY(fill(input, 1));
    stream->next_out = (unsigned char *)bytes;
    stream->avail_out = (uInt)MIN(room, UINT_MAX);
    int result = inflate(stream, Z_NO_FLUSH);
    if (result == Z_STREAM_END)
        input->format = INPUT_UNDECIDED;
    else if (result == Z_BUF_ERROR)
        input->is_cut = true;
    else if (result != Z_OK)
        return fail(EBADMSG, "the compressed data is damaged: %s",
                    stream->msg ? stream->msg : zError(result));
    return (char *)stream->next_out - bytes;
}

ssize_t input_read(struct input *input, char *bytes, size_t room)
{
    ssize_t length = 0;
    while (!length && !input->is_cut) {
        if (input->format == INPUT_UNDECIDED)
            TRY(decide_format(input));
        if (input->format == INPUT_PLAIN)
            return read_plain(input, bytes, room);
        length = read_compressed(input, bytes, room);
    }
    return length;
}

void input_free(struct input *input)
{
    inflateEnd(&input->stream);
    free(TAKE(input->unread));
}
