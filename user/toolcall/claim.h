// What is logged of a call: short, and without its secrets.
#pragma once

#include "policy/tools.h"
#include "toolcall/call.h"

// Each adds to the body of a request.
void claim_call(const struct call *call, const struct tool_verdict *verdict, cJSON *body);
void claim_result(const struct call *call, cJSON *body);
