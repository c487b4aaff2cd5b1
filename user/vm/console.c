#include "vm/console.h"

#include <string.h>
#include <unistd.h>

#include "base/error.h"

#define KEPT_BYTES 3000

void console_read(int console, struct buffer *text)
{
    char chunk[65536];
    ssize_t length = read(console, chunk, sizeof chunk);
    if (length > 0)
        buffer_add(text, chunk, (size_t)length);
    if (text->length <= KEPT_BYTES)
        return;
    memmove(text->bytes, text->bytes + text->length - KEPT_BYTES, KEPT_BYTES);
    buffer_truncate(text, KEPT_BYTES);
}

void console_show(struct buffer *text)
{
    for (char *rest = text->bytes, *line; (line = strsep(&rest, "\r\n"));)
        if (*line)
            say("console: %s", line);
}
