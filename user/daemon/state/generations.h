// Puts compiled tables into the kernel, with the host's ceiling, and takes old ones out.
#pragma once

#include "daemon/state/ceilings.h"
#include "policy/query.h"

struct published {
    uint64_t generation;
    uint64_t expires_ns; // The earlier of the policy's and the ceiling's; 0 for never.
    size_t bytes;
    struct fleet_tables fleet;
    bool may_name_hosts; // False only if no layer has a rule on a host name.
};

// Publishes a request's payload: one set of tables for each of its "validUntilMs", then one for good.
// `saved` is the sandbox's as it will be; the time at which a ceiling first applied is noted in it.
int generations_publish(const struct request *request, struct saved *saved, const char *root,
                        size_t bytes_replaced, struct published *published);
// For what was published and never put in force.
void generations_discard(const struct published *published, uid_t owner);
// Puts the tables and the expiry that its saved state names in force. Returns false if they were already.
bool generations_switch(struct sandbox *sandbox);
// The same for the fleet's layers of the ceiling alone.
void generations_switch_ceilings(struct sandbox *sandbox);

// The tables in force now. `policy` is NULL if they cannot be read.
struct rulebook generations_open(const struct sandbox *sandbox);
void generations_close(struct rulebook *rules);
