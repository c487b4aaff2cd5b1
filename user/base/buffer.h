// A growing run of bytes, always followed by a NUL.
#pragma once

#include <string.h>

#include "base/memory.h"

struct buffer {
    char *bytes;
    size_t length, capacity;
};

#define AUTO_BUFFER CLEANUP(buffer_free)

// Makes room for so many more bytes, and the NUL.
void buffer_grow(struct buffer *buffer, size_t more);

// Inline, so that a constant string becomes a few stores.
static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    if (!buffer->bytes || buffer->length + length >= buffer->capacity)
        buffer_grow(buffer, length);
    char *end = buffer->bytes + buffer->length;
    buffer->length += length;
    if (length)
        memcpy(end, bytes, length);
    end[length] = '\0';
}

static inline void buffer_add_string(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_byte(struct buffer *buffer, char byte)
{
    buffer_add(buffer, &byte, 1);
}

void buffer_add_number(struct buffer *buffer, uint64_t number);
PRINTF_LIKE(2) void buffer_format(struct buffer *buffer, const char *format, ...);
void buffer_truncate(struct buffer *buffer, size_t length);
void buffer_drop_front(struct buffer *buffer, size_t length);
// The contents, "" if there are none.
const char *buffer_text(const struct buffer *buffer);
// The contents as a string for the caller to free. The buffer is left empty.
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
