// `run --vm`.
#pragma once

#include "cli/command.h"
#include "launch/supervise.h"

#define VM_FLAGS                                                                                             \
    {"vm", NULL, "run in a virtual machine with its own kernel; needs neither root nor BPF-LSM"},            \
        {"vm-kernel", "KERNEL", "with --vm: host, a Debian kernel series such as 6.12, or a directory"},     \
        {"vm-memory", "SIZE", "with --vm: the guest's memory, such as 8G; default: 4G"}

// Before anything is prepared, with or without --vm.
int vm_check_flags(const struct invocation *invocation);
// Takes the place of `supervise`.
int run_in_vm(const struct invocation *invocation, struct launch *launch, struct message *request,
              struct outcome *outcome);
