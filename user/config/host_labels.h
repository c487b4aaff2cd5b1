// The labels by which a fleet's hosts are picked: a JSON object of short words. NULL is none.
#pragma once

#include "base/json.h"

int host_labels_check(const cJSON *labels);
// Adds KEY=VALUE.
int host_labels_add(cJSON *labels, const char *pair);
bool host_labels_include(const cJSON *labels, const cJSON *wanted);
// "a=1,b=2". Returns a string to free.
char *host_labels_format(const cJSON *labels);
