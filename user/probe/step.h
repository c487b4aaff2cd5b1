// A probe that really runs a command, and looks at its exit status and what it prints.
#pragma once

#include "probe/config.h"
#include "probe/result.h"

// The probe's variables are filled in. Sets those that it captures. Fails if the command did not run to its
// end.
int step_probe(const struct probe_config *config, const cJSON *probe, cJSON *variables,
               struct result *result);

// step_process.c. Returns its status as a shell would give it. Both of its streams go to `output`.
int step_run(const struct probe_config *config, const cJSON *probe, struct buffer *output);
