// Goes through a stream's messages in order, and carries on from the same place when a server fails.
// A process has one scan at a time, on admin_connection.
#pragma once

#include "fleet/connection.h"

struct scan {
    // In.
    const char *stream;
    const char *subject; // A literal one, or NULL for all.
    long long since_us;  // By the server's clock, or 0.
    int watched;         // A descriptor. Once that fails, so does the scan, with -EPIPE.

    // Out.
    uint64_t position, position_ns; // The last message's number in the stream, and when it was stored.
    bool is_nearly_full;

    uint64_t goal; // The last message that there was when the scan began.
    bool has_goal;
    natsSubscription *subscription;
    natsInbox *inbox;
    char *consumer;
    uint64_t delivered;
    unsigned timeouts; // Since the last message.
    unsigned expected; // Of the last pull.
};

#define AUTO_SCAN CLEANUP(scan_forget_consumer)

// Waits a moment for the next message, and leaves *message NULL if there is none. It can be called again
// after a failure. If the server has lost data, messages come a second time.
int scan_next(struct scan *scan, natsMsg **message);
// The same for a command that somebody is waiting for: it waits out a leader election, and explains a missing
// bucket.
int scan_next_in_bucket(struct scan *scan, natsMsg **message);
// Whether it has passed all that the stream held when it began.
bool scan_is_current(const struct scan *scan);
// Whether scan_next would not wait.
bool scan_has_more(const struct scan *scan);
void scan_forget_consumer(struct scan *scan);
