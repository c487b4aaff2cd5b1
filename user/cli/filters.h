// The options that narrow a report or a replay.
#pragma once

#include "analysis/filter.h"
#include "cli/recordings.h"

// clang-format off
#define FILTER_FLAGS \
    SANDBOX_FLAG, \
    {"since", "TIME", "only from this time on: 2026-01-02T03:04:05 in UTC, or how long ago, such as 15m"}, \
    {"until", "TIME", "only before this time"}, \
    {"class", "CLASS", "only denials of this class", .repeats = true}, \
    {"pid", "PID", "only this process, and those that it started"}, \
    {"program", "PROGRAM", "only what this program did and the attempts to run it, by name or path"}
// clang-format on

// All but --sandbox, which recordings_visit honours.
int filters_parse(const struct invocation *invocation, struct filter *filter);
