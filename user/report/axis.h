// Counts by label, in bounded memory. Counts are exact until there are too many labels; then the
// rarest are folded into one sum, as in lossy counting.
#pragma once

#include "base/intern.h"

struct label_count {
    long long seen;
    long long missed; // At most so many more were folded before the label was last taken in.
};

struct axis {
    struct intern labels;
    VECTOR(struct label_count) counts; // By the label's number.
    long long folded;
    long long most_missed; // No label has more than this in `folded`.
};

struct bar {
    const char *label;
    long long count;
};

// Largest first. The labels are the axis's, and valid until it changes.
struct bars {
    struct bar *items;
    size_t count;
    long long folded, most_missed;
};

#define AUTO_BARS AUTO_VECTOR

// Stops at the largest number there is.
void count_add(long long *sum, long long count);
void axis_add(struct axis *axis, const char *label, long long count);
// 0 if it was never seen, or has been folded.
long long axis_count(const struct axis *axis, const char *label);
struct bars axis_bars(const struct axis *axis);
void axis_free(struct axis *axis);
