// The bundles on the server, as an administrator reads them and adds to them.
#pragma once

#include "bundle/bundle.h"
#include "control/fleet_args.h"
#include "fleet/connection.h"

struct bundle_log_entry {
    struct bundle bundle; // Empty unless it verifies.
    char *fault;          // Why it does not.
};

extern struct bundle_log {
    signing_keys keys;
    public_keys trusted;
    VECTOR(struct bundle_log_entry) entries; // Oldest first.
    natsMsg *last;                           // The latest entry as it is stored, or NULL.
    uint64_t revision;                       // The last one's.
} bundle_log;

// Where the signing key is unless --key says. Returns a string to free.
char *bundle_log_default_key(void);
// Takes --key, --trust and --credentials, and reads all that the server has kept. One that only reads
// needs no key if it has --trust.
int bundle_log_open(const struct fleet_args *args, bool signs);
// Only reads. With no trusted keys, it leaves `entries` empty.
int bundle_log_read(void);
// The one with the highest number among those that verify. It is empty if there is none.
const struct bundle *bundle_log_newest(void);
// NULL if none that verifies has this number.
const struct bundle *bundle_log_find(long long number);
// Signs and stores it. Fails with -EBUSY if another has been stored since they were read.
int bundle_log_add(const cJSON *draft, struct bundle *added);
