// Judges a call, and tells the daemon. This process does the judging, so that root parses no arguments.
#pragma once

#include "policy/tools.h"
#include "toolcall/call.h"

struct seam {
    const char *sandbox;     // NULL for the caller's own.
    const char *policy_file; // If set, there is no daemon, and nothing is logged.
    struct call call;
    struct tool_verdict verdict;
    cJSON *denials; // After a call: those that are new, as `why --json` has them.
    char *feedback; // The same in words, or NULL.
};

#define AUTO_SEAM CLEANUP(seam_free)

// Reads a call from the descriptor. One that is unreadable gets a verdict, and is no failure.
int seam_handle(struct seam *seam, int input);
void seam_free(struct seam *seam);

static inline bool seam_refuses(const struct seam *seam)
{
    return seam->verdict.class && !seam->verdict.audited;
}
