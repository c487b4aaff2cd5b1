// Reading and writing the fields of a 9P message. Going past its end sets `is_broken` and does nothing.
#pragma once

#include "base/memory.h"

struct wire {
    unsigned char *bytes;
    size_t at, end;
    bool is_broken;
};

// Steps over `length` bytes and returns the first, or NULL.
void *wire_claim(struct wire *wire, size_t length);
// Numbers are `width` bytes long.
uint64_t wire_take(struct wire *wire, size_t width);
void wire_put(struct wire *wire, size_t width, uint64_t value);
// "" for one that is cut short or holds a NUL, which breaks the wire. Returns a string to free.
char *wire_take_text(struct wire *wire);
void wire_put_text(struct wire *wire, const char *text);
