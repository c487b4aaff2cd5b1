// Whether a grant would do anything.
#pragma once

#include "policy/grants.h"
#include "policy/plan.h"

// Fails with the reason if a block, a denial or the ceiling overrides the grant. The plan is compiled with
// it.
int grant_check_effect(const struct plan *plan, const cJSON *grant);
// The same for all that the flags of `run` gave.
int grants_check_run(const struct plan *plan);
// Says so if the grants name a command although no allowlist applies.
void grants_say_needless(const struct plan *plan, const cJSON *grants);
