// The options that narrow a report or a replay.
#pragma once

#include "cli/recordings.h"
#include "report/filter.h"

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

// All but --sandbox and --fleet, which recordings_visit honours.
int filters_parse(const struct invocation *invocation, struct filter *filter);
// Leaves *time_us alone if the flag was not given.
int filters_parse_time(const struct invocation *invocation, const char *flag, long long *time_us);
