#include "vm/wire.h"

#include <string.h>

void *wire_claim(struct wire *wire, size_t length)
{
    wire->is_broken |= length > wire->end - wire->at;
    if (wire->is_broken)
        return NULL;
    wire->at += length;
    return wire->bytes + wire->at - length;
}

uint64_t wire_take(struct wire *wire, size_t width)
{
    const unsigned char *bytes = wire_claim(wire, width);
    uint64_t value = 0;
    while (bytes && width--)
        value = value << 8 | bytes[width];
    return value;
}

void wire_put(struct wire *wire, size_t width, uint64_t value)
{
    unsigned char *bytes = wire_claim(wire, width);
    for (size_t index = 0; bytes && index < width; index++, value >>= 8)
        bytes[index] = (unsigned char)value;
}

char *wire_take_text(struct wire *wire)
{
    size_t length = wire_take(wire, 2);
    const char *text = wire_claim(wire, length);
    if (text && !memchr(text, '\0', length))
        return must(strndup(text, length));
    wire->is_broken = true;
    return copy_string("");
}

void wire_put_text(struct wire *wire, const char *text)
{
    size_t length = strlen(text);
    wire_put(wire, 2, length);
    void *room = wire_claim(wire, length);
    if (room)
        memcpy(room, text, length);
}
