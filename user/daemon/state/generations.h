// Puts compiled tables into the kernel, with the host's ceiling, and takes old ones out.
#pragma once

#include "daemon/state/ceilings.h"
#include "policy/query.h"

// Publishes a request's payload: one set of tables for each of its "validUntilMs", then one for good.
// `saved` is the sandbox's state as it will be, and is left naming them.
// A "tablesId" with no payload stands for the kept tables, and fails with -ENOKEY if those will not do.
int generations_publish(const struct request *request, struct saved *saved, const char *root);
void generations_drop_kept(struct kept_tables *kept);
// For what was published and never put in force.
void generations_discard(const struct saved *saved);
// The earliest of the policy's and the ceilings'; 0 for never.
uint64_t generations_expiry(const struct saved *saved);
// Puts the tables and the expiry that its saved state names in force. The size is that of the old ones.
void generations_switch(struct sandbox *sandbox, size_t bytes_replaced);
// The same for the fleet's layers of the ceiling alone.
void generations_switch_ceilings(struct sandbox *sandbox);

// The tables in force now. `policy` is NULL if they cannot be read.
struct rulebook generations_open(const struct sandbox *sandbox);
void generations_close(struct rulebook *rules);
