// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The few things that the shared matcher does differently in the kernel and on the host.
#pragma once

#include <linux/errno.h>
#include <stdbool.h>
#include <stddef.h>

#include "shared/request.h"

#define PK_INLINE static inline __attribute__((always_inline, unused))

// Keeps the compiler from dropping or moving a bounds check that the verifier needs to see.
#define PK_OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

PK_INLINE void *pk_tables_open(const struct pk_request *request);
PK_INLINE const char *pk_tables_page(void *tables, __u32 page);

// The kernel's build has its own in bpf/kernel_platform.h.
#ifndef __bpf__

#define PK_GLOBAL

PK_INLINE void pk_loop(__u32 count, long (*step)(__u32, void *), void *context)
{
    for (__u32 index = 0; index < count && !step(index, context); index++)
        continue;
}

PK_INLINE void *pk_tables_open(const struct pk_request *request)
{
    return (void *)(unsigned long)request->tables;
}

PK_INLINE const char *pk_tables_page(void *tables, __u32 page)
{
    const struct pk_tables_header *header = tables;
    return page < header->bytes / PK_PAGE_BYTES ? (const char *)tables + (size_t)page * PK_PAGE_BYTES : NULL;
}

#endif

// The record of `size` bytes at `offset`, or NULL. No table, however wrong, can point outside itself.
PK_INLINE const void *pk_tables_at(void *tables, __u32 offset, __u32 size)
{
    const char *page = pk_tables_page(tables, offset / PK_PAGE_BYTES);
    if (!page)
        return NULL;
    unsigned long within = offset;
    PK_OPAQUE(within);
    return page + (within & (PK_PAGE_BYTES - size));
}

// The record of a listed rule in the request's tables, or NULL.
PK_INLINE const struct pk_rule *pk_rule_at(const struct pk_request *request, __u32 rule)
{
    void *tables = pk_tables_open(request);
    const struct pk_tables_header *header = tables ? (const void *)pk_tables_page(tables, 0) : NULL;
    if (!header)
        return NULL;
    __u32 offset = header->rules + (rule - PK_RULE_FIRST_LISTED) * sizeof(struct pk_rule);
    return pk_tables_at(tables, offset, sizeof(struct pk_rule));
}
