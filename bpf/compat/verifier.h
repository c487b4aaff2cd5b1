// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What it takes to satisfy every kernel's verifier.
#pragma once

#include <linux/errno.h>

#include "compat/kernel.h"

#define PK_MAX_ERRNO 4095

// The verifier allows no arithmetic on a kernel pointer, but forgets that it is one once it is negated.
PK_COMPAT __u64 pk_address(const void *pointer)
{
    __u64 address = (__u64)pointer;
    __asm__ volatile("%0 = -%0; %0 = -%0" : "+r"(address));
    return address;
}

// Since Linux 6.2. It gives an address a type, so that fields can be loaded from it with no helper.
// Only walk.bpf.c may use it, since bpftool 7.1 cannot link two files that do.
extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym __weak;

PK_COMPAT bool pk_can_cast(void)
{
    return bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_rdonly_cast);
}

// As BPF_CORE_READ of one field, for a tenth of the instructions. Only if pk_can_cast.
#define PK_LOAD(type, object, field)                                                                         \
    ((__typeof__((object)->field))pk_address(                                                                \
        (void *)(unsigned long)((type *)bpf_rdonly_cast(object, bpf_core_type_id_kernel(type)))->field))

#define PK_READ(type, object, field)                                                                         \
    (pk_can_cast() ? PK_LOAD(type, object, field) : BPF_CORE_READ(object, field))

// For a hook's argument. Some verifiers take it to be never NULL and remove the first test. Others
// know better, and refuse to read through it without that test.
PK_COMPAT bool pk_is_null(const void *argument)
{
    return !argument || !pk_address(argument);
}

// Newer verifiers must see that a hook returns nothing but 0 or an errno.
PK_COMPAT int pk_result(int result)
{
    long checked = result;
    __asm__ volatile("" : "+r"(checked));
    if (checked > 0)
        return -EPERM;
    __asm__ volatile("" : "+r"(checked));
    if (checked < -PK_MAX_ERRNO)
        return -EPERM;
    return (int)checked;
}
