// Making one policy of a file and those that it extends, so that none loses a block, a denial or a limit.
#pragma once

#include "policy/policy.h"

typedef VECTOR(struct policy) policies;

// Each of `layers` comes after those that it extends. The document reads like any policy's, and also says
// where its entries are from: see origins.h. `overruled` lists the settings that lose to a stricter one which
// they build on, each with its "rule", "file" and "line", and the file that it loses "to". Both are to be
// freed.
int merge_policies(const policies *layers, cJSON **document, cJSON **overruled);
