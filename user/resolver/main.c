// picket-resolver: answers the sandboxes' DNS. It parses what the network sends, so it has no rights.
// It lives exactly as long as its channel to the daemon.
#include "base/error.h"
#include "base/helper.h"
#include "base/packet.h"
#include "resolver/resolver.h"

#define MESSAGES_PER_TURN 64

struct event_base *loop;

bool channel_send(const struct resolver_message *message)
{
    return send(HELPER_CHANNEL, message, sizeof *message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

_Static_assert(RESOLVER_SOCKETS <= PACKET_MAX_DESCRIPTORS, "a packet cannot carry them");

static void on_readable(evutil_socket_t channel, short what, void *context)
{
    for (int turn = 0; turn < MESSAGES_PER_TURN; turn++) {
        struct resolver_message message;
        int sockets[RESOLVER_SOCKETS];
        struct packet packet = {&message, sizeof message, sockets, RESOLVER_SOCKETS};
        ssize_t length = packet_receive(channel, &packet, MSG_DONTWAIT);
        if (length < 0 && errno == EAGAIN)
            return;
        if (length != sizeof message) {
            event_base_loopbreak(loop);
            return;
        }
        if (message.kind == RESOLVER_ADD && packet.is_cut)
            say("out of descriptors: a sandbox may be unable to resolve names");
        if (message.kind == RESOLVER_ADD)
            service_add(message.serial, sockets, packet.descriptor_count);
        else if (message.kind == RESOLVER_REMOVE)
            service_remove(message.serial);
        else
            lookup_continue(&message);
    }
}

int main(void)
{
    int status = helper_begin();
    if (status)
        return status;
    loop = must(event_base_new());
    event_add(must(event_new(loop, HELPER_CHANNEL, EV_READ | EV_PERSIST, on_readable, NULL)), NULL);
    return event_base_dispatch(loop) < 0;
}
