// What a target holds already, and no policy can take away: variables and open descriptors.
#pragma once

#include "attach/target.h"
#include "policy/plan.h"

// Fails if the target has a credential that the policy would not let in. Its value is never shown.
int inherited_check_credentials(const struct target *target, const struct plan *plan);
// Appends a line for each open file that the policy would deny, and for each process with sockets.
void inherited_list_descriptors(const struct target *target, const struct plan *plan, strings *warnings);
