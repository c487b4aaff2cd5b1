// The flags that `run` and `attach` share for describing a sandbox.
#pragma once

#include "base/json.h"
#include "cli/command.h"

#define NAME_FLAG {"name", "NAME", "a name to use instead of the sandbox's id"}
#define LABEL_FLAG {"label", "KEY=VALUE", "a label for the log; may be repeated", .repeats = true}
#define AUDIT_FLAG                                                                                           \
    {"audit", NULL,                                                                                          \
     "log what the policy would deny, but allow it; secrets, tripwires, self-protection and the host's "     \
     "ceiling stay enforced"}

// Sets "name" and "labels" in a request.
int labels_describe(const struct invocation *invocation, cJSON *body);
