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

#ifdef __bpf__

#include "maps.h"

// A global function is verified once a program, however often it is called. The verifier takes
// its pointer arguments to be possibly NULL, which is why each begins by testing them.
#define PK_GLOBAL __attribute__((noinline))
#define pk_loop(count, step, context) bpf_loop(count, step, context, 0)

PK_INLINE void *pk_tables_open(const struct pk_request *request)
{
    __u64 generation = request->tables;
    return bpf_map_lookup_elem(&generations, &generation);
}

PK_INLINE const char *pk_tables_page(void *tables, __u32 page)
{
    return bpf_map_lookup_elem(tables, &page);
}

#else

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
