#include "base/buffer.h"

#include <sys/param.h>

// Most paths and messages then need one allocation.
#define FIRST_CAPACITY 64

void buffer_grow(struct buffer *buffer, size_t more)
{
    size_t needed = MAX(buffer->length + more + 1, FIRST_CAPACITY);
    buffer->bytes = vector_grow(buffer->bytes, &buffer->capacity, needed, 1);
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    if (buffer->bytes && length < buffer->length) {
        buffer->length = length;
        buffer->bytes[length] = '\0';
    }
}

void buffer_drop_front(struct buffer *buffer, size_t length)
{
    if (length)
        memmove(buffer->bytes, buffer->bytes + length, buffer->length - length);
    buffer_truncate(buffer, buffer->length - length);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->bytes ? buffer->bytes : "";
}

char *buffer_take(struct buffer *buffer)
{
    char *text = buffer->bytes ? buffer->bytes : copy_string("");
    *buffer = (struct buffer){0};
    return text;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
