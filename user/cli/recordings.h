// The records that a command is asked to look at.
#pragma once

#include "cli/fleet_feed.h"
#include "report/filter.h"

#define SANDBOX_FLAG {"sandbox", "SANDBOX", "only the records of this sandbox, by id or name"}
// clang-format off
// For the commands that take --host and --since only with --fleet.
#define FOLLOWED_FLEET_FLAGS \
    FLEET_FLAGS, \
    {"host", "HOST", "with --fleet: only the records of this host", .needs = "fleet"}, \
    {"since", "TIME", "with --fleet: only from this time on, or how long ago, such as 15m", .needs = "fleet"}
#define FILTER_FLAGS \
    FLEET_FLAGS, \
    {"host", "HOST", "only the records of this host"}, \
    SANDBOX_FLAG, \
    {"since", "TIME", "only from this time on: 2026-01-02T03:04:05 in UTC, or how long ago, such as 15m"}, \
    {"until", "TIME", "only before this time"}, \
    {"class", "CLASS", "only denials of this class", .repeats = true}, \
    {"pid", "PID", "only this process and its descendants"}, \
    {"program", "PROGRAM", "only this program's actions and the attempts to run it, by name or path"}
// clang-format on

// Fails if it names both files and the fleet.
int recordings_check_source(const struct invocation *invocation);
// Reads the options that narrow them, but for --sandbox and --fleet.
int recordings_parse_filter(const struct invocation *invocation, struct filter *filter);
// Visits the files in the operands, where "-" is standard input, or with none the host's log.
// Honours --sandbox and --fleet.
int recordings_visit(const struct invocation *invocation, struct log_visitor *visitor);
// The same for these files. `sandbox` is an id, a name, or NULL for all.
int recordings_visit_files(char *const *paths, size_t count, const char *sandbox,
                           struct log_visitor *visitor);
// The same for the fleet. `sandbox` may also be ID@HOST, and the options need no `pause`.
int recordings_visit_fleet(const struct invocation *invocation, const char *sandbox,
                           struct feed_options options, struct log_visitor *visitor);
