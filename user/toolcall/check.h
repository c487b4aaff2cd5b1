// Judges a call, and tells the daemon. This process does the judging, so that root parses no arguments.
#pragma once

#include "policy/tools.h"
#include "toolcall/call.h"

// Never freed: the process ends with it.
struct tool_check {
    const char *sandbox;     // NULL for the caller's own.
    const char *policy_file; // If set, there is no daemon, and nothing is logged.
    struct call call;
    struct tool_verdict verdict;
    cJSON *denials; // After a call: those that are new, as `why --json` has them.
    char *feedback; // The same in words, or NULL.
};

// Reads a call from the descriptor. One that is unreadable gets a verdict, and is no failure.
int tool_check_run(struct tool_check *check, int input);
// Judges and logs nothing. Sets `feedback` to the new denials, or for a session's start to the standing
// instructions. Of the input, only the name of the hook's event counts.
int tool_check_explain(struct tool_check *check, int input);

static inline bool tool_check_refuses(const struct tool_check *check)
{
    return check->verdict.class && !check->verdict.audited;
}
