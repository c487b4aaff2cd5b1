// The next bundle, as an administrator's command makes it from the last.
#pragma once

#include "bundle/bundle.h"

struct rollout {
    long long share;
    bool audits;
};

// "10%" or "0.25", which are both percentages.
int share_parse(const char *text, long long *share);

// A copy under a new number. `from` may be empty, as before the first bundle.
cJSON *draft_begin(const struct bundle *from, long long number);
// A content with no "policies" keeps those that its hosts all have. `labels` is an object.
int draft_apply(cJSON *draft, long long last_number, const cJSON *content, const cJSON *labels,
                struct rollout rollout);
// Moves the newest release on to a later stage.
int draft_promote(cJSON *draft, struct rollout rollout, bool drops_labels);
