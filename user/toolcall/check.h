// Judges a call, and tells the daemon. This process does the judging, so that root parses no arguments.
#pragma once

#include "policy/tools.h"
#include "toolcall/call.h"

struct tool_check {
    const char *sandbox;     // NULL for the caller's own.
    const char *policy_file; // If set, there is no daemon, and nothing is logged.
    struct call call;
    struct tool_verdict verdict;
    cJSON *denials; // After a call: those that are new, as `why --json` has them.
    char *feedback; // The same in words, or NULL.
};

#define AUTO_TOOL_CHECK CLEANUP(tool_check_free)

// Reads a call from the descriptor. One that is unreadable gets a verdict, and is no failure.
int tool_check_run(struct tool_check *check, int input);
void tool_check_free(struct tool_check *check);

static inline bool tool_check_refuses(const struct tool_check *check)
{
    return check->verdict.class && !check->verdict.audited;
}
