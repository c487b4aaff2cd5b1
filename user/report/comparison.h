// How the denials of two runs differ.
#pragma once

#include "report/histogram.h"

cJSON *comparison_to_json(const struct histogram *before, const struct histogram *after);
// The `most_rows` largest changes on each axis, to stdout.
void comparison_print(const struct histogram *before, const struct histogram *after, size_t most_rows);
