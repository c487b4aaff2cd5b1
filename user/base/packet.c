#include "base/packet.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(PACKET_MAX_DESCRIPTORS * sizeof(int))];
};

// CMSG_LEN leaves no padding, so the kernel closes any descriptors beyond the count.
static struct msghdr address(const struct packet *packet, struct iovec *data, union rights *rights)
{
    *data = (struct iovec){packet->bytes, packet->length};
    size_t count = packet->descriptor_count;
    return (struct msghdr){.msg_iov = data,
                           .msg_iovlen = 1,
                           .msg_control = rights,
                           .msg_controllen = count ? CMSG_LEN(count * sizeof(int)) : 0};
}

ssize_t packet_send(int socket, struct packet packet, int flags)
{
    size_t bytes = packet.descriptor_count * sizeof(int);
    union rights rights = {{CMSG_LEN(bytes), SOL_SOCKET, SCM_RIGHTS}};
    if (bytes)
        memcpy(rights.bytes + CMSG_LEN(0), packet.descriptors, bytes);
    struct iovec data;
    struct msghdr message = address(&packet, &data, &rights);
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL));
}

ssize_t packet_receive(int socket, struct packet *packet, int flags)
{
    union rights rights = {0};
    struct iovec data;
    struct msghdr message = address(packet, &data, &rights);
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));
    bool has_rights = rights.header.cmsg_level == SOL_SOCKET && rights.header.cmsg_type == SCM_RIGHTS;
    packet->descriptor_count = has_rights ? (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    if (has_rights)
        memcpy(packet->descriptors, rights.bytes + CMSG_LEN(0), packet->descriptor_count * sizeof(int));
    packet->is_cut = message.msg_flags & (MSG_TRUNC | MSG_CTRUNC);
    return length;
}
