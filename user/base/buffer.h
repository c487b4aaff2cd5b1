// A growing run of bytes, always followed by a NUL.
#pragma once

#include "base/memory.h"

struct buffer {
    char *bytes;
    size_t length, capacity;
};

#define AUTO_BUFFER CLEANUP(buffer_free)

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_string(struct buffer *buffer, const char *text);
void buffer_add_byte(struct buffer *buffer, char byte);
PRINTF_LIKE(2) void buffer_format(struct buffer *buffer, const char *format, ...);
void buffer_truncate(struct buffer *buffer, size_t length);
// The contents, "" if there are none.
const char *buffer_text(const struct buffer *buffer);
// The contents as a string for the caller to free. The buffer is left empty.
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
