// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What the kernel tells the daemon. Numbers here outlive a daemon in the ring: only append.
#pragma once

#include "shared/tables.h"

enum pk_class {
    PK_ALLOWED,
    PK_SCOPE_ESCAPE,
    PK_BLOCKED_PATH,
    PK_COMMAND_DENIED,
    PK_EGRESS_DENIED,
    PK_APPROVAL_REQUIRED,
    PK_PRIVILEGE_DENIED,
    PK_ARG_OVERFLOW,
    PK_EXPIRED,
    PK_TRIPWIRE,
    PK_RETRY_EXHAUSTED,      // Only the daemon says this.
    PK_FAULT_INJECTED,       // No denial: the policy allows it, and asked for it to fail.
    PK_SCHEMA_HALLUCINATION, // These two come from `picket hook`.
    PK_NOT_FOUND,
    PK_LIMIT_REACHED, // No denial either: the daemon reads it from the cgroup's counters.
    PK_CLASS_COUNT,
};

enum pk_op {
    PK_OP_READ,
    PK_OP_WRITE,
    PK_OP_CREATE,
    PK_OP_MKDIR,
    PK_OP_SYMLINK,
    PK_OP_LINK,
    PK_OP_UNLINK,
    PK_OP_RMDIR,
    PK_OP_RENAME,
    PK_OP_TRUNCATE,
    PK_OP_CHMOD,
    PK_OP_CHOWN,
    PK_OP_UTIMES,
    PK_OP_SETXATTR,
    PK_OP_REMOVEXATTR,
    PK_OP_IOCTL,
    PK_OP_EXEC,
    PK_OP_CONNECT,
    PK_OP_SEND,
    PK_OP_RESOLVE,
    PK_OP_LISTEN,
    PK_OP_ACCEPT,
    PK_OP_SOCKET,
    PK_OP_ROUTE,
    PK_OP_CAPABILITY,
    PK_OP_SETUID,
    PK_OP_USERNS,
    PK_OP_CGROUP,
    PK_OP_SIGNAL,
    PK_OP_SIGNAL_OWNER,
    PK_OP_PTRACE,
    PK_OP_PRLIMIT,
    PK_OP_TERMINAL,
    PK_OP_IPC,
    PK_OP_KEYRING,
    PK_OP_BPF,
    PK_OP_PERF,
    PK_OP_IO_URING,
    PK_OP_USERFAULTFD,
    PK_OP_FORK,
    PK_OP_PRIORITY,
    PK_OP_COUNT,
};

// Reasons that are no entry of any list. A policy's own rules are numbered from PK_RULE_FIRST_LISTED.
enum pk_builtin_rule {
    PK_RULE_NONE,
    PK_RULE_NOT_READABLE,
    PK_RULE_NOT_WRITABLE,
    PK_RULE_MOVES_BLOCKED,
    PK_RULE_NOT_LISTED,
    PK_RULE_NO_ALLOWLIST,
    PK_RULE_ARGV_CHANGED,
    PK_RULE_ARGV_LIMIT,
    PK_RULE_EGRESS,
    PK_RULE_LISTEN,
    PK_RULE_OWN_LISTENER,
    PK_RULE_DURATION,
    PK_RULE_SELF_PROTECTION,
    PK_RULE_UNJUDGEABLE,
    PK_RULE_TRIPPED,
    PK_RULE_PRIVATE_ADDRESS,
    PK_RULE_SETUID,
    PK_RULE_HARD_LINK,
    PK_RULE_SHORT_NAME,
    PK_RULE_BUILTIN_COUNT,
    PK_RULE_FIRST_LISTED = 32,
};

enum pk_text {
    PK_TEXT_ARGV,
    PK_TEXT_TARGET,
    PK_TEXT_OTHER, // A rename's or link's new path, an exec's working directory, or a host name.
    PK_TEXT_EXE,
    PK_TEXT_COUNT,
};

enum pk_event_flag {
    PK_EVENT_QUIET = 1 << 0,
    PK_EVENT_ARGV_CUT = 1 << 1,
    PK_EVENT_MERGING = 1 << 2, // Repeats are being counted under repeat_tag.
    PK_EVENT_KILLED = 1 << 3,
    PK_EVENT_ENDPOINT = 1 << 4, // The target is `endpoint`.
    PK_EVENT_MOCKED = 1 << 5,
    PK_EVENT_NO_PROCESS = 1 << 6, // Judged on a packet, away from any process.
    PK_EVENT_UNIX = 1 << 7,       // The target text is a Unix socket.
    PK_EVENT_AUDIT = 1 << 8,      // It has a class, but went ahead.
    PK_EVENT_CEILING = 1 << 9,    // The rule is the host's ceiling's.
    PK_EVENT_APPROVED = 1 << 10,
    PK_EVENT_SOURCE_DENIED = 1 << 11, // Of a rename or link.
    PK_EVENT_NEEDS_REVIEW = 1 << 12,  // Nothing else stands against it.
    PK_EVENT_HELD = 1 << 13,          // No verdict yet.
    PK_EVENT_KNOWN_CONTENT = 1 << 14,
    PK_EVENT_MADE_FILE = 1 << 15, // `inode` is its number, and `size` the note on it in `secret_notes`.
};

#define PK_CHAIN_LENGTH 6
#define PK_PROCESS_NAME_BYTES 16

// Followed in the ring by each text in the order of pk_text, then the rule's name.
struct pk_event {
    __u64 sandbox_serial;
    __u64 time_ns; // Both times count from boot, suspend included.
    __u64 process_start_ns;
    union {
        __u64 repeat_tag;
        __u64 hold_key;
    };
    __u32 sandbox_slot;
    __u32 pid;
    __u32 ppid;
    __u32 uid;
    __u32 detail[2]; // Numbers whose meaning depends on op, such as a signal and its target, or
                     // the pk_naming of a file's two paths.
    struct pk_endpoint endpoint;
    union {
        struct pk_endpoint mock;
        struct {
            __u32 thread;
            __u8 target_format, other_format;
            __u8 is_stopped;
            __u32 generation; // Of the inode that PK_REVIEW_SECRET or PK_REVIEW_READ asks about.
        } held;
    };
    __u16 op;
    __u16 class;
    __u16 rule;
    __u16 flags;
    __u16 text_length[PK_TEXT_COUNT];
    __u16 rule_name_length;
    __u16 repeat_slot;
    __u8 response; // A tripwire's.
    // The rest of the question that the matcher was asked, so that a replay can ask it again.
    __u8 kind;
    __u8 exec_flags;
    __u8 fault_errno;
    __u64 inode, size;
    // For a denial, the names of the process and its ancestors inside the sandbox, nearest first.
    char chain[PK_CHAIN_LENGTH][PK_PROCESS_NAME_BYTES];
};

// A repeat slot is one word, so it changes atomically: the event's hash above a count of repeats.
#define PK_REPEAT_COUNT_MASK 0xffffffULL
#define PK_REPEAT_DENIAL (1ULL << 62)

static inline __attribute__((always_inline, unused)) _Bool pk_is_denial(const struct pk_event *event)
{
    return event->class != PK_ALLOWED && event->class != PK_FAULT_INJECTED &&
           !(event->flags & (PK_EVENT_AUDIT | PK_EVENT_HELD));
}
