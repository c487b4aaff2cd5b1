// Which environment variables are credentials, and which of those a sandbox may have.
#pragma once

#include "policy/plan.h"

// `variable` is NAME=value.
bool variable_is_credential(const char *variable);
bool plan_passes_variable(const struct plan *plan, const char *variable);
// Whether the host's ceiling lets a credential of this name in. `name` may go on with "=value".
bool ceiling_passes_credential(const struct ceiling *ceiling, const char *name);
