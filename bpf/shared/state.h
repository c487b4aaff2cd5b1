// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The pinned maps that the daemon shares with the kernel programs.
#pragma once

#include "shared/tables.h"

// Covers this file, event.h and tables.h. The first word of the `settings` map always holds it.
#define PK_LAYOUT_VERSION 2

struct pk_settings {
    __u32 layout_version;
    __u32 depths;      // Bit per cgroup depth that holds a sandbox, so outsiders leave after few lookups.
    __u64 hash_key[4]; // Secret, so that nothing in a sandbox can aim for a collision.
};

// Keys of the `cache_secrets` map. The daemon empties a cache by storing a new random number.
enum pk_cache_secret {
    PK_PATHS_SECRET,
    PK_OUTSIDERS_SECRET, // For the cgroups that are known to be no sandbox's. While it is 0, none is.
    PK_CACHE_SECRETS,
};

enum pk_sandbox_flag {
    // A container runtime or service manager sets processes up inside the cgroup. Each is
    // confined from its first exec, and so is everything descended from it.
    PK_SANDBOX_FROM_EXEC = 1 << 0,
    // The `cgroups` map leads to it, so a hook that has guessed its slot need not look there.
    PK_SANDBOX_REGISTERED = 1 << 1,
    // A command that needs approval is held for the daemon's answer.
    PK_SANDBOX_ASKS = 1 << 2,
};

#define PK_TRIPPED_BY(response) (1ULL << (response))

#define PK_RULE_BITMAP_WORDS 4
// One more than can be live, so that the daemon can always test itself.
#define PK_SANDBOX_SLOTS (PK_MAX_SANDBOXES + 1)

// One element of the `sandboxes` array, which the daemon maps into its memory.
struct pk_sandbox {
    __u64 serial; // 0 while the slot is free.
    __u64 cgroup_id;
    __u64 generation; // Key of its tables. Storing a new one is the whole of a reload.
    __u64 expires_ns; // From boot; 0 for never.
    __u32 slot;
    __u32 depth;
    __u32 flags;
    __u32 ipc_namespace; // Inode number of an IPC namespace that is the sandbox's alone, or 0.
    __u32 launcher_pid;
    __u16 resolver_port[2]; // On IPv4 and IPv6 loopback, for UDP and TCP alike.

    __u64 denials;         // Every denial, whatever became of its event.
    __u64 denials_written; // Kept by the daemon: those that the log accounts for.
    __u64 denials_lost;    // Since the last harvest, as are the next three.
    __u64 allowed_lost;
    __u64 reserve_used;
    __u64 rules_in_reserve[PK_RULE_BITMAP_WORDS];
    __s64 queued_bytes; // Of its events that wait in the ring.
    __u64 repeats[PK_REPEAT_SLOTS];
    // The daemon's too, so that the next one can tell exactly what a crash lost.
    __u64 denials_taken;        // From the ring and the counters above. Never ahead of the truth.
    __u64 write_start;          // During a write to the log, its first sequence number;
    __u64 written_earlier;      // and denials_written before it.
    __u64 tripped;              // PK_TRIPPED_BY bits. While any is set, everything is denied.
    __u64 tripwires_in_reserve; // Since the last harvest.
    // Generations, or 0. They are not in its tables, so that a new bundle need not copy those.
    __u64 fleet_ceiling;
    __u64 audited_ceiling;
    __u32 most_tasks; // Or 0, as wherever the pids controller counts them.
    __u16 has_refused_fork;
    __u16 has_oom_victim;
    __u64 lacks_memory_controller;
    __u64 allowed_in_hand; // The daemon's: allowed actions that it has taken, and not yet written.
    __u64 task_limit;      // The daemon's: its limit on processes, however that is enforced, or 0.
    __u64 names_stored;    // The daemon's count of its DNS answers, raised after each is in the map.
    __u64 spare[3];
};

// Opening with exactly these flags is refused with this error inside any sandbox, and by nothing
// else: the proof that the hooks run.
#define PK_CANARY_FLAGS (O_RDONLY | O_DSYNC | O_NONBLOCK | O_APPEND | O_DIRECTORY)
#define PK_CANARY_ERRNO ENOTRECOVERABLE

// What a held call returns. The kernel starts the call again, and only a tracer sees it.
#define ERESTARTNOINTR 513

// A held call is denied after this long, unless its hold is renewed.
#define PK_HOLD_NS (10 * 1000000000ULL)

// The `holds` map, by thread.
struct pk_hold {
    __u64 deadline_ns;
    __u32 is_announced;
    __u32 has_passed; // The answer to PK_REVIEW_SECRET, good for one call.
};

#define PK_NOTES_PER_BUCKET 7

// Each is a pk_file_note, and takes the place of the oldest. Losing one can only deny.
struct pk_file_notes {
    __u64 added;
    __u64 notes[PK_NOTES_PER_BUCKET];
};

// The `secret_notes` map, by a file's identity or any note on it.
#define PK_SECRET_BUCKETS (1 << 9)
#define PK_SECRET_BUCKET(note) ((__u32)((note) >> 32) % PK_SECRET_BUCKETS)

// From a sandbox's opening a file to its last byte. Making a large key takes seconds.
#define PK_WRITING_SECONDS 10
#define PK_SHARED_FILES_WORDS 8

// The `shared_files` map: a Bloom filter of the inode numbers of the files that others too may have written
// in that time. Each has a bit in every word. A false match can only leave a file blocked.
struct pk_shared_files {
    __u64 words[PK_SHARED_FILES_WORDS];
};

#define PK_SHARED_FILE_BIT(inode, word) (1ULL << ((inode) * 0x9e3779b97f4a7c15ULL >> (58 - 6 * (word)) & 63))

#define PK_NAMES_PER_ADDRESS 16
#define PK_NAMES_PER_SANDBOX 4096

// The `names` map: which host names led a sandbox to an address. Indexes are filled from 0 up.
struct pk_name_key {
    __u64 serial;
    __u32 address[4];
    __u64 index;
};

struct pk_name {
    __u64 expires_ns;
    __u64 stored_ns;
    __u8 is_placeholder;
    __u8 length;
    char text[PK_NAME_MAX + 1];
};

enum pk_socket_flag {
    PK_SOCKET_RESOLVER = 1 << 0, // Set by the daemon: answers this sandbox's DNS.
    PK_SOCKET_OWN_ONLY = 1 << 1, // Has been let through to the sandbox's own listeners.
    PK_SOCKET_LISTENS = 1 << 2,  // What comes to it from beyond loopback needs a rule.
    PK_SOCKET_ASKS_DNS = 1 << 3,
    PK_SOCKET_ROUTE_LOOKUP = 1 << 4, // Connected only to learn a route, and may send nothing.
    PK_SOCKET_UNCONFINED = 1 << 5,   // Made in a sandbox, and connected by a task that is not confined.
};

// The `sockets` map.
struct pk_socket {
    __u64 serial;
    __u32 slot;
    __u32 flags;
    __u32 pid;
    struct pk_endpoint asked;   // The last destination that was replaced,
    struct pk_endpoint steered; // and by what.
    struct pk_endpoint granted; // The last loopback destination that a rule allowed.
};

// Key of the `dns_clients` map, which holds the pid behind a query.
#define PK_DNS_CLIENT(slot, port) ((__u32)(slot) << 16 | (port))
