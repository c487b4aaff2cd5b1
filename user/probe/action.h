// A probe of one action: it is attempted, and the kernel's answer and the log's record are compared with
// each other and with what the probe expects.
#pragma once

#include "probe/result.h"
#include "probe/sandbox.h"

// The probe's variables are filled in. Sets those that it captures. Fails if there is no verdict.
int action_probe(struct probe_sandbox *sandbox, const cJSON *probe, enum pk_op op, cJSON *variables,
                 struct result *result);
