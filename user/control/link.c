#include "control/link.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/files.h"
#include "base/packet.h"

#define MAX_BODY_BYTES (128 << 10)
#define MAX_LINK_PAYLOAD_BYTES (16 << 20)

static int store_payload(const struct buffer *payload)
{
    AUTO_CLOSE int file = memfd_create("picket-link", MFD_CLOEXEC);
    if (file < 0)
        return fail_errno("cannot make room for a message");
    TRY(descriptor_write(file, payload->bytes, payload->length));
    return take_descriptor(&file);
}

int link_send(int channel, const struct message *message, int flags)
{
    AUTO_FREE char *text = json_text(message->body);
    AUTO_CLOSE int file = message->payload.length ? store_payload(&message->payload) : -1;
    TRY(message->payload.length ? file : 0);
    return packet_send(channel, (struct packet){text, strlen(text), &file, file >= 0}, flags) < 0
               ? fail_errno("cannot send a message")
               : 0;
}

// Only files in memory have seals. Reading any other could keep the daemon waiting.
static int load_payload(int file, struct buffer *payload)
{
    if (fcntl(file, F_GET_SEALS) < 0 || lseek(file, 0, SEEK_SET) < 0)
        return fail(EPROTO, "the payload is not in memory");
    return descriptor_read(file, MAX_LINK_PAYLOAD_BYTES, payload);
}

int link_receive(int channel, struct message *message, int flags)
{
    AUTO_FREE char *text = allocate(MAX_BODY_BYTES);
    AUTO_CLOSE int file = -1;
    struct packet packet = {text, MAX_BODY_BYTES, &file, 1};
    ssize_t length = packet_receive(channel, &packet, flags);
    if (length < 0)
        return fail_errno("cannot receive a message");
    if (!length)
        return fail(EPIPE, "the other end has gone");
    message->body = cJSON_ParseWithLength(text, (size_t)length);
    if (!cJSON_IsObject(message->body) || packet.is_cut)
        return fail(EPROTO, "the message is malformed");
    return file < 0 ? 0 : load_payload(file, &message->payload);
}
