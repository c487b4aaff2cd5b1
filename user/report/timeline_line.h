// One record as one line of a timeline.
#pragma once

#include "base/json.h"

// Whether this version knows what to say of it.
bool timeline_line_exists(const cJSON *record);
// What was done or said, in a word. NULL for a record that is about neither.
const char *timeline_line_action(const cJSON *record);
// To stdout, indented for a process at this depth.
void timeline_line_print(const cJSON *record, unsigned depth);
