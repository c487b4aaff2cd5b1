// The guest's first file system: its first program, that program's libraries, and the kernel's modules.
#pragma once

#include "vm/kernel.h"

// Returns a descriptor of the archive, which is in memory.
int initramfs_make(const struct guest_kernel *kernel, bool has_nic);
