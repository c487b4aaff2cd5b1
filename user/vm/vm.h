// Runs a prepared launch in a QEMU guest with its own kernel.
#pragma once

#include "launch/supervise.h"

struct vm_options {
    const char *kernel; // A series, "host", a folder, or NULL.
    unsigned long memory_mib;
};

// As `supervise`.
int vm_supervise(const struct vm_options *options, struct launch *launch, const struct message *request,
                 struct outcome *outcome);
