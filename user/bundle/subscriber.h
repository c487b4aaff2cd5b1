// A fleet host's side of a rollout: accepting bundles, and reporting its state. None of it needs BPF.
#pragma once

#include "bundle/envelope.h"
#include "config/host_settings.h"

#define HEARTBEAT_VERSION 1

struct subscriber {
    const struct fleet_settings *settings;
    const char *directory;     // See store.h.
    void (*on_progress)(void); // Called between the steps of long work. May be NULL.
    // Called with the state of a bundle that is good, before that is stored. May be NULL.
    void (*accepting)(const cJSON *state);

    char *name;
    struct buffer credentials;
    char *refusal; // Why the last bundle offered was refused, or NULL.
    char refused_hash[DIGEST_BYTES];
};

enum offer_outcome {
    OFFER_TAKEN,
    OFFER_UNCHANGED, // It has that one already,
    OFFER_RECOVERED, // and had refused another since.
    OFFER_REFUSED,
    OFFER_REFUSED_AGAIN, // The same bytes, for the same reason.
};

// The first four fields are set. Reads the credentials, for the host's name.
int subscriber_open(struct subscriber *subscriber);
// Verifies, orders, selects, compiles and stores. If any of that fails, the last good bundle stays.
enum offer_outcome subscriber_offer(struct subscriber *subscriber, const char *bytes, size_t length);
// For picket-fleet: whether it was "refused", and whether the heartbeat has "changed".
cJSON *subscriber_answer(enum offer_outcome outcome);
// The heartbeat, but for what only the kernel and the log can tell.
cJSON *subscriber_describe(const struct subscriber *subscriber);
