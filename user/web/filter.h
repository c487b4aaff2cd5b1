// Which rows the page asks about.
#pragma once

#include "web/store.h"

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

// The indexes of the rows that match, in order. Returns an array to free.
uint32_t *filter_select(const struct web_filter *filter, const struct store *store, size_t *count);
