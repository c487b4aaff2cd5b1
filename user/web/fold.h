// Keeps a store within its memory, by replacing older rows with sums.
#pragma once

#include "web/store.h"

// Keeps rows worth about `bytes`: the latest of each kind in each sandbox, in equal shares, so that a noisy
// sandbox pushes out only its own. The rest are summed by bucket of time. A sum has only the commonest
// names, and fewer of them if there would be too many sums. Totals never change.
void store_fold(struct store *store, size_t bytes);
