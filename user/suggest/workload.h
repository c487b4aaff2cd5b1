// What some recorded sandboxes did or tried, without the repeats.
#pragma once

#include "base/intern.h"
#include "base/json.h"

#define WORKLOAD_MAX_ACTIONS 200000

struct workload {
    cJSON *start_record;     // The last start record, with the policy of any reload. NULL if there was none.
    VECTOR(cJSON *) actions; // The first record of each. Quiet denials are left out.
    struct intern keys;
    long long lost;
    bool is_mixed;     // Sandboxes started with different policies or workspaces.
    bool is_too_large; // There were more actions than the limit.
    char *last_start;  // Its policy's hash and its workspace.
};

#define AUTO_WORKLOAD CLEANUP(workload_free)

// A visitor's function, whose context is the `struct workload`. Takes any record.
void workload_add(const cJSON *record, const char *line, void *workload);
void workload_free(struct workload *workload);
