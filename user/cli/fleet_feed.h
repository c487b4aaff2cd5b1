// The fleet's records, which picket-fleet reads from the server and passes on. See control/fleet_protocol.h.
#pragma once

#include "cli/command.h"
#include "event/reader.h"

// clang-format off
#define FLEET_FLAGS \
    {"fleet", NULL, "read the records that the fleet's hosts have forwarded"}, \
    {"credentials", "FILE", "with --fleet; default: $PICKET_FLEET, or ~/.config/picket/fleet.json", .needs = "fleet"}
// clang-format on

enum feed_state {
    FEED_READING,
    FEED_CURRENT,
    FEED_OFFLINE,
};

struct feed_options {
    bool follows;
    bool keeps_ids; // Otherwise a sandbox is ID@HOST.
    // What reached the server well before this may be left out.
    long long since_us;
    // Called with the visitor's context whenever the records pause. Returns whether to go on.
    bool (*pause)(enum feed_state state, void *context);
};

// Honours --credentials and --host.
int fleet_feed_visit(const struct invocation *invocation, const struct feed_options *options,
                     struct log_visitor *visitor);
