// picket-vm-init: process 1 of a `run --vm` guest. It mounts the host's files, starts the daemon, and runs
// the host's job as `picket run` would.
#pragma once

#include "vm/mux.h"
#include "vm/protocol.h"

// boot.c. Loads the modules, and mounts /dev.
int boot_devices(void);
// Returns a descriptor that does not block.
int boot_open_port(enum vm_port port);
int boot_mount(const char *type, const char *place, unsigned long flags, const char *options);
// Relays a port to a socket, as the kernel's 9P client cannot use a port itself. Returns the socket.
int boot_relay_port(enum vm_port port);

// root.c. Makes the host's files the root, with the guest's own /proc, /sys and /dev.
int root_enter(const cJSON *job);

// network.c
typedef VECTOR(struct pollfd) listeners;
// Adds a listener for each of the job's services, in order.
int network_start(const cJSON *job, listeners *services);

// launcher.c
struct report {
    bool is_made, has_started, has_expired, is_recorded;
    int status; // Negative if there was no sandbox.
    char cause[1024];
};

// In a child with its standard streams in place. `report` is shared with the parent.
_Noreturn void launcher_run(const cJSON *job, int events, struct report *report);

// agent.c. Talks to the host until the job is done.
int agent_run(void);
