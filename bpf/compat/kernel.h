// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The kernel's types and libbpf's macros. Everything in this folder is chosen by the architecture that is
// built for, or by what the running kernel's BTF has, and never by a version number.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define PK_COMPAT static inline __attribute__((always_inline, unused))

#define PK_CONTAINER_OF(pointer, type, member)                                                               \
    ((type *)((char *)(pointer) - __builtin_preserve_field_info(((type *)0)->member, BPF_FIELD_BYTE_OFFSET)))
