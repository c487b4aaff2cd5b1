// What some recorded sandboxes did or tried, without the repeats.
#pragma once

#include "base/intern.h"
#include "base/json.h"

#define WORK_MAX_ACTIONS 200000

struct work {
    cJSON *setting;          // The last start record, with the policy of any reload. NULL if there was none.
    VECTOR(cJSON *) actions; // The first record of each. Quiet denials are not part of the work.
    struct intern keys;
    long long lost;
    bool is_mixed;     // Sandboxes started with different policies or workspaces.
    bool is_too_large; // There were more actions than the limit.
    char *last_start;  // Its policy's hash and its workspace.
};

#define AUTO_WORK CLEANUP(work_free)

// Takes any record.
void work_add(struct work *work, const cJSON *record);
void work_free(struct work *work);
