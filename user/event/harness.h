// The lines of a harness's own JSONL, as records.
#pragma once

#include "base/json.h"

// A record of the type "tool", to delete; or NULL if the line has no class and is about no tool.
cJSON *harness_record(const cJSON *line);
