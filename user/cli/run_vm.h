// `run --vm`.
#pragma once

#include "cli/command.h"

#define VM_FLAGS                                                                                             \
    {                                                                                                        \
        "vm", NULL, "run in a virtual machine with its own kernel"                                           \
    }

int run_in_vm(const struct invocation *invocation);
