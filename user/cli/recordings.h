// The records that a command is asked to look at.
#pragma once

#include "cli/fleet_feed.h"

#define SANDBOX_FLAG {"sandbox", "SANDBOX", "only the records of this sandbox, by id or name"}

// Fails if it names both files and the fleet.
int recordings_check_source(const struct invocation *invocation);
// Visits the files in the operands, where "-" is standard input, or with none the host's log.
// Honours --sandbox and --fleet.
int recordings_visit(const struct invocation *invocation, struct log_visitor *visitor);
// The same for these files. `sandbox` is an id, a name, or NULL for all.
int recordings_visit_files(char *const *paths, size_t count, const char *sandbox,
                           struct log_visitor *visitor);
// The same for the fleet. `sandbox` may also be ID@HOST.
int recordings_visit_fleet(const struct invocation *invocation, const char *sandbox,
                           struct feed_options options, struct log_visitor *visitor);
