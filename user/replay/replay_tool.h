#pragma once

#include "replay/replay_judge.h"

// Judges a tool call as `picket hook` did, as far as its arguments were logged whole.
struct judgement replay_tool(const struct effective_policy *effective, const cJSON *record);
