// The line to the daemon. The resolver lives exactly as long as it does.
#include <string.h>

#include "base/error.h"
#include "base/files.h"
#include "base/helper.h"
#include "resolver/resolver.h"

#define MESSAGES_PER_TURN 64

bool channel_send(const struct resolver_message *message)
{
    return send(HELPER_CHANNEL, message, sizeof *message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

static void add_service(uint64_t serial, struct msghdr *packet)
{
    int sockets[RESOLVER_SOCKETS];
    const struct cmsghdr *header = CMSG_FIRSTHDR(packet);
    size_t count = 0;
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(sockets, CMSG_DATA(header), count * sizeof(int));
    }
    if (packet->msg_flags & MSG_CTRUNC)
        say("out of descriptors: a sandbox may be unable to resolve names");
    service_add(serial, sockets, count);
}

static void on_readable(evutil_socket_t channel, short what, void *context)
{
    for (int turn = 0; turn < MESSAGES_PER_TURN; turn++) {
        struct resolver_message message;
        union {
            struct cmsghdr header;
            char bytes[CMSG_SPACE(RESOLVER_SOCKETS * sizeof(int))];
        } control;
        struct msghdr packet = {
            .msg_iov = &(struct iovec){&message, sizeof message},
            .msg_iovlen = 1,
            .msg_control = &control,
            .msg_controllen = sizeof control,
        };
        ssize_t length = recvmsg(channel, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (length < 0 && errno == EAGAIN)
            return;
        if (length != sizeof message) {
            event_base_loopbreak(loop);
            return;
        }
        if (message.kind == RESOLVER_ADD)
            add_service(message.serial, &packet);
        else if (message.kind == RESOLVER_REMOVE)
            service_remove(message.serial);
        else
            lookup_continue(&message);
    }
}

void channel_start(void)
{
    event_add(must(event_new(loop, HELPER_CHANNEL, EV_READ | EV_PERSIST, on_readable, NULL)), NULL);
}
