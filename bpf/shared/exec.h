// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// One exec as the matcher sees it, and what a process keeps from one to the next.
#pragma once

#include "shared/tables.h"

enum pk_exec_flag {
    PK_EXEC_SCRIPT = 1 << 0,      // The file starts with "#!".
    PK_EXEC_INTERPRETER = 1 << 1, // The kernel chose it, from a "#!" line.
    PK_EXEC_NO_ARGS = 1 << 2,     // Its arguments are judged later, on the kernel's copy.
    PK_EXEC_APPROVED = 1 << 3,
    PK_EXEC_COMMITTED = 1 << 4, // An interpreter again, now with the kernel's copy of its arguments.
};

// How the allowlist applies to a program.
enum pk_role {
    PK_ROLE_COMMAND,         // It needs an entry that matches its arguments.
    PK_ROLE_ALLOWED_SCRIPT,  // It interprets a script that is allowed, and needs no entry.
    PK_ROLE_UNLISTED_SCRIPT, // It interprets a script that is not listed, and needs an entry with no
                             // arguments.
};

// What earlier execs mean for this one.
struct pk_lineage {
    __u16 family;        // Whose helpers may run.
    __u16 approved_rule; // Under which an ancestor was approved.
    __u8 role;
    // Whose internal commands may run, or 0. The next program sets it anew, so no shell or hook inherits it.
    __u8 parent;
};

_Static_assert(sizeof(struct pk_lineage) == 6, "it is part of a pinned map's value");

// The policy and each layer of the ceiling keep their own.
struct pk_lineages {
    union {
        struct {
            struct pk_lineage policy, ceilings[PK_CEILINGS];
        };
        struct pk_lineage all[PK_CEILINGS + 1];
    };
};

static inline __attribute__((always_inline, unused)) void pk_set_role(struct pk_lineages *lineages, __u8 role)
{
    lineages->policy.role = role;
    for (int layer = 0; layer < PK_CEILINGS; layer++)
        lineages->ceilings[layer].role = role;
}

struct pk_exec {
    __u64 inode;
    __u64 size;
    __u64 program; // A hash of those two, the path and the name in argv[0], or 0 if none was made.
    __u32 flags;
    __u32 traits; // Out.
    struct pk_lineages before, after;
    __u32 args_start; // In the argv text, just past argv[0].
    __u32 name_start; // In the argv text, the last component of argv[0].
};

// What an exec leaves for its later steps and for descendants. It is the value of a pinned map.
struct pk_task {
    __u64 serial;
    struct pk_lineages lineages; // Only env on a "#!" line keeps the role that its script gave it.
    __u32 loader_argc;           // Set while the dynamic loader, run directly, has not mapped its program.
    __u32 fault_rule;            // That the exec in progress has matched.
    __u32 faulted_words;         // Hashes of the last exec that a fault hit,
    __u32 faulted_name;          // and of the name that it was asked for by.
    struct {
        __u64 argv_hash;
        __u64 args_hash;
        __u32 args_length;
        __u32 argc; // 0 unless an exec has passed its check and is not yet committed.
        struct pk_lineages lineages;
        __u32 approved;
        __u32 traits;
        __u32 logged;
    } pending;
};
