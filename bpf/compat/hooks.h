// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Hooks that not every kernel has in the same form. The loader reads the kernel's BTF to choose among them.
#pragma once

#include "compat/kernel.h"

// Loaded wherever the kernel has the function.
#define PK_IF_PRESENT(section) SEC("?" section)

// For a hook that gained a mount's id map as its first argument. `check` gets the other two.
// The number that ends a program's name is how many arguments its kernel has.
#define PK_WITH_OR_WITHOUT_IDMAP(work, check)                                                                \
    SEC("lsm/" #work) int BPF_PROG(work##__2, void *first, void *second)                                     \
    {                                                                                                        \
        return check(first, second);                                                                         \
    }                                                                                                        \
    SEC("lsm/" #work) int BPF_PROG(work##__3, void *idmap, void *first, void *second)                        \
    {                                                                                                        \
        return check(first, second);                                                                         \
    }

// Whether the exec only asks if it would be allowed: AT_EXECVE_CHECK.
PK_COMPAT bool pk_exec_is_check(const struct linux_binprm *bprm)
{
    return bpf_core_field_exists(bprm->is_check) && BPF_CORE_READ_BITFIELD_PROBED(bprm, is_check);
}
