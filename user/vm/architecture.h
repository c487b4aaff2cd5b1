// All that differs in a guest by processor. A guest has the host's, as it runs the host's programs.
#pragma once

#include <linux/audit.h>

#if defined(__x86_64__)
#define QEMU_PROGRAM "qemu-system-x86_64"
#define QEMU_PACKAGE "qemu-system-x86"
#define ARCHITECTURE_KERNEL_ARGUMENTS "console=ttyS0 no_timer_check i8042.nokbd i8042.noaux"
#define SECCOMP_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define QEMU_PROGRAM "qemu-system-aarch64"
#define QEMU_PACKAGE "qemu-system-arm"
#define ARCHITECTURE_KERNEL_ARGUMENTS "console=ttyAMA0"
#define SECCOMP_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#error "run --vm knows only x86-64 and arm64"
#endif
