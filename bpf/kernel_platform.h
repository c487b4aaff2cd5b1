// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What the shared matcher needs of the kernel. The build includes it ahead of every BPF source.
#pragma once

#include "maps.h"
#include "shared/platform.h"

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
