// QEMU, and the kernel and the programs that it boots.
#pragma once

#include "launch/launch.h"

struct guest_kernel {
    char *folder;
    bool has_kvm;
    strings command; // QEMU, with the options for this kernel on this host.
};

// kernel.c. `wanted` is a series, which is downloaded on first use, "host" or a folder. NULL is Debian's
// default where that is to be had, and otherwise the host's.
int guest_kernel_prepare(const struct launch *launch, const char *wanted, struct guest_kernel *kernel);

// Fails, with a fix, unless this host has what `run --vm` needs. Boots and downloads nothing.
// `summary` says what to expect, and is to be freed.
int guest_kernel_examine(char **summary);

// initramfs.c. Returns a descriptor of the archive, which is in memory.
int initramfs_make(const struct guest_kernel *kernel, bool has_nic);
// programs.c. Adds the program of this name beside picket, and then the files that it is loaded with.
int programs_list_files(const char *name, strings *files);
