#include "control/link.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/files.h"

#define MAX_BODY_BYTES (128 << 10)
#define MAX_LINK_PAYLOAD_BYTES (16 << 20)

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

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
    struct msghdr packet = {.msg_iov = &(struct iovec){text, strlen(text)}, .msg_iovlen = 1};
    union rights rights = {0};
    if (message->payload.length) {
        TRY(file);
        rights.header = (struct cmsghdr){CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&rights.header), &file, sizeof file);
        packet.msg_control = &rights;
        packet.msg_controllen = sizeof rights;
    }
    return TEMP_FAILURE_RETRY(sendmsg(channel, &packet, flags | MSG_NOSIGNAL)) < 0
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
    union rights rights = {0};
    // With no padding, there is room for one descriptor. The kernel closes any more.
    struct msghdr packet = {.msg_iov = &(struct iovec){text, MAX_BODY_BYTES},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(channel, &packet, flags | MSG_CMSG_CLOEXEC));
    if (length < 0)
        return fail_errno("cannot receive a message");
    AUTO_CLOSE int file = -1;
    if (rights.header.cmsg_level == SOL_SOCKET && rights.header.cmsg_type == SCM_RIGHTS)
        memcpy(&file, CMSG_DATA(&rights.header), sizeof file);
    if (!length)
        return fail(EPIPE, "the other end has gone");
    message->body = cJSON_ParseWithLength(text, (size_t)length);
    if (!cJSON_IsObject(message->body) || (packet.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return fail(EPROTO, "the message is malformed");
    return file < 0 ? 0 : load_payload(file, &message->payload);
}
