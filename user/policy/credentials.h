// Which environment variables are credentials, and which of those a sandbox may have.
#pragma once

#include "policy/plan.h"

// `variable` is NAME=value. Whether it is a credential, or holds one.
bool variable_is_credential(const char *variable);
// The same. *rest is then the variable without it, a string to free, or NULL if nothing remains.
bool variable_strip(const char *variable, char **rest);
// Whether the policy or a profile passes a credential of this name, and the ceiling does too.
bool plan_lists_credential(const struct plan *plan, const char *variable);
bool plan_passes_variable(const struct plan *plan, const char *variable);
// Whether the host's ceiling lets a credential of this name in. `name` may go on with "=value".
bool ceiling_passes_credential(const struct ceiling *ceiling, const char *name);
