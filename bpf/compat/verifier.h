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
