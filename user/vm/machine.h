// The processes that make up a virtual machine: QEMU and the file servers. None outlives picket.
#pragma once

#include "vm/access.h"
#include "vm/kernel.h"

struct machine_config {
    const struct guest_kernel *kernel;
    const struct access *access;
    unsigned long memory_mib;
    bool has_nic;
};

struct machine {
    pid_t qemu, file_servers[2];
    int mux;
    int console; // What the guest's kernel and QEMU print.
    int filter;  // -1 without a network card.
};

#define AUTO_MACHINE CLEANUP(machine_end)
#define NO_MACHINE {.mux = -1, .console = -1, .filter = -1}

// Every signal must be blocked.
int machine_start(const struct machine_config *config, struct machine *machine);
// Whether a file server has failed, which would leave the guest waiting for ever.
bool machine_has_lost_files(const struct machine *machine);
void machine_end(struct machine *machine);
