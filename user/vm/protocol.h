// What `run --vm` and the guest's first process agree on. Both come from one build.
//
// The guest says "ready" and gets the "job". Then it says "started", perhaps "stopped" or "connect", and
// at last "ended" or "failed". Meanwhile the host says "signal" and "resize".
#pragma once

#include "base/locations.h"

#define VM_INIT_PROGRAM "picket-vm-init"

// The virtio serial ports. The guest mounts the host's files twice: once to see every change at once,
// and once with a cache, for programs and libraries.
enum vm_port {
    PORT_MUX = 1,
    PORT_LIVE_FILES,
    PORT_CACHED_FILES,
    PORT_END,
};

// The first three are the standard streams, where those are no terminal.
enum vm_stream {
    STREAM_TERMINAL = 3,
    STREAM_RECORDS,
    STREAM_FIRST_CONNECTION,
};

#define VM_FILE_MESSAGE_BYTES (256 << 10)
#define VM_MAX_DESCRIPTORS (1 << 20)

// QEMU's own little network. No name can lead into it, as it is link-local.
#define VM_NETWORK "169.254.77.0/24"
#define VM_NETMASK "255.255.255.0"
#define VM_GATEWAY "169.254.77.2"
#define VM_NAME_SERVER "169.254.77.3"
#define VM_ADDRESS "169.254.77.15"

// In the guest's first file system: the modules to load, named so that they sort in order.
#define VM_MODULE_DIRECTORY "/.picket/modules"
