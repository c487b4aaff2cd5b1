// Tells the guest what to run, and what its surroundings are to be.
#pragma once

#include "launch/launch.h"
#include "vm/egress.h"

// `request` is the body of the "start" that the guest's daemon is to get.
int job_describe(const struct launch *launch, const cJSON *request, const struct egress *egress, cJSON *job);
