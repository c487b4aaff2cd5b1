// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The pinned maps. An upgrade hands them to the new programs, at the capacity that they have.
// Those named "own_", elsewhere, are not pinned. A hash takes 16 bytes for each entry that it could hold.
#pragma once

#include "compat/kernel.h"
#include "shared/request.h"
#include "shared/state.h"

// Each object file declares them all; the linker keeps one.
#define PK_MAP SEC(".maps") __weak

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct pk_settings);
} settings PK_MAP;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, PK_SANDBOX_SLOTS);
    __type(key, __u32);
    __type(value, struct pk_sandbox);
} sandboxes PK_MAP;

// Cgroup id to slot in `sandboxes`.
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PK_SANDBOX_SLOTS);
    __type(key, __u64);
    __type(value, __u32);
} cgroups PK_MAP;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PK_CACHE_SECRETS);
    __type(key, __u32);
    __type(value, __u64);
} cache_secrets PK_MAP;

struct pk_pages {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_INNER_MAP | BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, PK_PAGE_BYTES);
};

// Compiled policies. One that has been published is never edited.
struct {
    __uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, PK_MAX_GENERATIONS);
    __type(key, __u64);
    __array(values, struct pk_pages);
} generations PK_MAP;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, PK_RING_BYTES);
} events PK_MAP;

#define PK_FIRST_USE_BUCKETS (1 << 15)

// Hashes of the allowed reads and writes already logged, newest first. One that drops out is logged again.
struct pk_first_uses {
    __u64 hashes[4];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PK_FIRST_USE_BUCKETS);
    __type(key, __u32);
    __type(value, struct pk_first_uses);
} first_uses PK_MAP;

// Serial of the sandbox that made a pseudo-terminal.
struct {
    __uint(type, BPF_MAP_TYPE_INODE_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u64);
} terminals PK_MAP;

// By task_struct address. Not task storage: on 6.1 a lookup there can fail under preemption.
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, PK_FIRST_TASKS);
    __type(key, __u64);
    __type(value, struct pk_task);
} tasks PK_MAP;

struct pk_tasks_map {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u64));
    __uint(value_size, sizeof(struct pk_task));
};

// Holds a second, larger map once the sandboxes' limits let them have more tasks than the first can take.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, __u32);
    __array(values, struct pk_tasks_map);
} task_overflow PK_MAP;

struct pk_names_map {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(struct pk_name_key));
    __uint(value_size, sizeof(struct pk_name));
};

// Holds the `names` map, so that the daemon can replace it with a larger one.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, __u32);
    __array(values, struct pk_names_map);
} current_names PK_MAP;

struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct pk_socket);
} sockets PK_MAP;

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1 << 13);
    __type(key, __u32);
    __type(value, __u32);
} dns_clients PK_MAP;

// Command lines that may run once, by the hash in their request's event. The value is a serial.
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, PK_MAX_APPROVALS);
    __type(key, __u64);
    __type(value, __u64);
} approvals PK_MAP;

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1 << 11);
    __type(key, __u64);
    __type(value, struct pk_hold);
} holds PK_MAP;

// By a sandbox's slot and a fault's index: whose count it is, above the count of attempts.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PK_SANDBOX_SLOTS *PK_MAX_FAULTS);
    __type(key, __u32);
    __type(value, __u64);
} fault_attempts PK_MAP;
