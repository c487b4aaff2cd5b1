// All that the page shows for one filter. Its shape is View in page/types.js, and its size has a bound.
// page/saved.js does the same for a page that has no server.
#pragma once

#include "web/feed.h"

// Which rows the page asks about.
struct web_filter {
    const char *labels[KEY_FIELD_COUNT]; // NULL for any.
    const char *search;                  // Text to find in any field, whatever its case; or NULL.
    int64_t from_us, until_us;           // The second is excluded, or 0 for no end.

    // These choose only among the events that are listed.
    unsigned outcomes; // A bit for each.
    bool oldest_first;
    size_t offset;
};

#define FAILURE_OUTCOMES (1U << OUTCOME_DENIED | 1U << OUTCOME_AUDITED | 1U << OUTCOME_LOST)
#define ALL_OUTCOMES ((1U << OUTCOME_COUNT) - 1)

cJSON *view_make(struct feed *feed, const struct web_filter *filter);
