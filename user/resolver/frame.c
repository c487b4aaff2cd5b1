#include "resolver/frame.h"

#include <errno.h>
#include <event2/buffer.h>

void frame_write(struct bufferevent *stream, const uint8_t *bytes, size_t length)
{
    bufferevent_write(stream, &(uint16_t){htons((uint16_t)length)}, FRAME_PREFIX_BYTES);
    bufferevent_write(stream, bytes, length);
}

int frame_read(struct bufferevent *stream, uint8_t *bytes, size_t capacity)
{
    struct evbuffer *input = bufferevent_get_input(stream);
    uint16_t prefix;
    if (evbuffer_copyout(input, &prefix, sizeof prefix) != sizeof prefix)
        return -EAGAIN;
    size_t length = ntohs(prefix);
    if (length > capacity)
        return -EMSGSIZE;
    if (evbuffer_get_length(input) < sizeof prefix + length)
        return -EAGAIN;
    evbuffer_drain(input, sizeof prefix);
    return evbuffer_remove(input, bytes, length);
}
