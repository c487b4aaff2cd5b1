// A log's denials, counted by class, rule, program and target.
#pragma once

#include "base/json.h"
#include "base/terminal.h"
#include "report/axis.h"

enum {
    AXIS_CLASS,
    AXIS_RULE,
    AXIS_PROGRAM,
    AXIS_TARGET,
    AXIS_COUNT
};

struct tally {
    long long total;
    long long charted; // What each axis adds up to.
    struct axis axes[AXIS_COUNT];
};

struct histogram {
    struct tally denied;
    struct tally audited; // What audit mode let through.
    long long quiet, lost;
    long long faults, not_found; // No denials: they are on the axes of `denied`, but not in its total.
};

#define AUTO_HISTOGRAM CLEANUP(histogram_free)

// Takes any record, and counts it if it is a denial, another failure or a loss.
void histogram_add(struct histogram *histogram, const cJSON *record);
cJSON *histogram_to_json(const struct histogram *histogram);
// The `most_bars` largest on each axis, to stdout.
void histogram_print(const struct histogram *histogram, size_t most_bars);
// `whole` is the count that fills the width.
void histogram_print_bar(const struct bar *bar, long long whole, enum style style);
// How the denials of two runs differ. The second prints the `most_rows` largest changes on each axis.
cJSON *histogram_compare_json(const struct histogram *before, const struct histogram *after);
void histogram_compare_print(const struct histogram *before, const struct histogram *after, size_t most_rows);
void histogram_free(struct histogram *histogram);
