// DNS over TCP, where each message follows its length in two bytes.
#pragma once

#include <event2/bufferevent.h>
#include <stdint.h>

#define FRAME_PREFIX_BYTES 2

void frame_write(struct bufferevent *stream, const uint8_t *bytes, size_t length);
// Moves the next message into `bytes`. Returns its length, -EAGAIN if it has not all come, or -EMSGSIZE.
int frame_read(struct bufferevent *stream, uint8_t *bytes, size_t capacity);
