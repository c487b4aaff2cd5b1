// Names that ordinary programs look up without meaning to reach anybody. Refusing them is logged quietly.
#pragma once

#include "daemon/state/daemon.h"
#include "policy/query.h"

// A reverse look-up, the machine's own name, or a usable name with one of the sandbox's search domains added.
bool name_is_routine(const struct sandbox *sandbox, struct rulebook rules, const char *host);
