// One tool call as a harness describes it, before it is made or after.
#pragma once

#include "base/json.h"

#define CALL_MAX_BYTES (32 << 20)

struct call {
    cJSON *document, *own_args;
    const char *name;       // NULL if not even that could be read.
    const char *id;         // The harness's, or NULL.
    const char *hook_event; // Claude Code's hook event name, or NULL.
    const cJSON *args;      // An object; NULL unless it is to be judged and is well-formed.
    bool has_run;
    bool has_failed; // The rest are about a call that has run.
    bool misses_file;
    const char *file; // The one that its arguments name, or NULL.
};

#define AUTO_CALL CLEANUP(call_free)

// Fails with -EFBIG past a limit, and with -EINVAL if it is no call. The text may be changed.
int call_parse(char *text, size_t length, struct call *call);
void call_free(struct call *call);
