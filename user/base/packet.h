// Messages on a Unix socket, with descriptors attached.
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#define PACKET_MAX_DESCRIPTORS 4

struct packet {
    void *bytes;
    size_t length;
    int *descriptors;
    size_t descriptor_count;
    bool is_cut; // It brought more bytes or descriptors than there was room for.
};

// Each returns what sendmsg or recvmsg does. No signal is raised, and an interrupted call is made again.
ssize_t packet_send(int socket, struct packet packet, int flags);
// Both counts say how much room there is, and `descriptor_count` afterwards how many came.
ssize_t packet_receive(int socket, struct packet *packet, int flags);
