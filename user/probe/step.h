// A probe that really runs a command, and looks at its exit status and what it prints.
#pragma once

#include "probe/config.h"
#include "probe/result.h"

// The probe's variables are filled in. Sets those that it captures. Fails if the command did not run to its
// end.
int step_probe(const struct probe_config *config, const cJSON *probe, cJSON *variables,
               struct result *result);
