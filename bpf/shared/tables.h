// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// A compiled policy: one byte automaton with a start state per kind of question.
// Records refer to each other by byte offset. Their sizes are powers of two and they are aligned
// to their size, so none crosses a page.
#pragma once

#include <linux/types.h>

#include "shared/limits.h"

#define PK_TABLES_VERSION 1
#define PK_PAGE_BYTES 4096
#define PK_DEAD_STATE 0
// Never part of UTF-8, so only wildcards match it.
#define PK_UNSPELT_BYTE 0xff

// What is fed from each start state. "args" is every argument after argv[0], each ending in NUL.
enum pk_root {
    PK_ROOT_PATH,         // path "/"
    PK_ROOT_PATH_FIRM,    // The same, for what stays enforced in audit mode.
    PK_ROOT_PROGRAM_PATH, // hex(family) path "/" NUL args
    PK_ROOT_PROGRAM_NAME, // name NUL args
    PK_ROOT_PROGRAM_FILE, // hex(inode, size) NUL args
    PK_ROOT_PROGRAM_PAIR, // hex(family) name NUL path NUL args
    PK_ROOT_ADDRESS,      // hex(port, is IPv4, address), where port 0 stands for any
    PK_ROOT_UNIX,         // path "/", or "@" name NUL
    PK_ROOT_HOST,         // hex(port) name NUL
    PK_ROOT_LISTEN,       // as PK_ROOT_ADDRESS
    PK_ROOT_PATH_FAULT,   // as PK_ROOT_PATH
    PK_ROOT_INTERNAL,     // hex(parent) name NUL path NUL args PK_END_BYTE
    PK_ROOT_CAPACITY = 16,
};

#define PK_PORT_DIGITS 5
// In place of a port, matches a host's rules whichever port they name.
#define PK_ANY_LISTED_PORT 0x10000

enum pk_tables_flag {
    PK_TABLES_ALLOWLIST = 1 << 0, // Only listed commands run.
    PK_TABLES_EGRESS_OPEN = 1 << 1,
    PK_TABLES_AUDIT = 1 << 2,
    PK_TABLES_FRESH_SCRATCH = 1 << 3, // Scratch space holds only what a sandbox put there.
    PK_TABLES_FAULTS = 1 << 4,
    PK_TABLES_DRY_RUN = 1 << 8, // Only mounts called PK_MOUNT_NAME can be written.
    PK_TABLES_WAIVES_APPROVAL = 1 << 9,
};

// The source of the mounts that `run` makes: scratch space, and a dry run's overlays.
#define PK_MOUNT_NAME "picket"

// Tables that hold a grant last only as long as it does, and name the ones to use after that.
#define PK_MAX_GRANT_EXPIRIES 8

// The host's ceiling has layers, each a set of tables. They are asked in this order, and all must allow.
enum pk_ceiling {
    PK_CEILING_LOCAL,
    PK_CEILING_FLEET,
    PK_CEILING_AUDITED, // The fleet's next. What only it would deny is logged, and goes ahead.
    PK_CEILINGS,
};

struct pk_tables_header {
    // The daemon fills these three in. The last two are generations; 0 is none.
    __u64 valid_until_ns;
    __u64 successor;
    __u64 ceiling; // The local one.

    __u32 version;
    __u32 bytes;
    __u32 flags;
    __u32 rules;             // Offset of the pk_rule array.
    __u32 first_policy_rule; // Rules before it are built in or come from the baseline.
    __u32 roots[PK_ROOT_CAPACITY];
    __u8 byte_class[256];
};

// Most states differ from a shared row in one byte, which keeps long literal paths small.
struct pk_state {
    __u32 next;  // Where the byte in `edge` leads.
    __u32 row;   // Offset of a __u32 state per byte class, for every other byte.
    __u32 marks; // Offset of the pk_marks that reaching this state earns, or 0.
    __u32 edge;  // Low 8 bits: a byte. The rest: offset of a pk_guard in units of its size, or 0.
};

#define PK_GUARD_SHIFT 8

// What could still match after a state. Equal numbers mean the same rules; 0 means none.
struct pk_guard {
    __u32 blocks;
    __u32 openings; // Exceptions, and allow entries that reopen.
};

enum pk_path_slot {
    PK_PATH_READ,
    PK_PATH_WRITE,
    PK_PATH_SCRATCH, // Writable as private scratch space, which an allow entry beneath it ends.
    PK_PATH_QUIET,
    PK_PATH_QUIET_WRITE,
    // From here on, blocks, in the order in which they get the blame.
    PK_PATH_PRIVATE, // picket's own state, or if the rule is the policy's, a tripwire.
    PK_PATH_SEALED,  // Read-only whatever the policy says.
    PK_PATH_DENY_READ,
    PK_PATH_DENY_READ_WRITE, // The same entries again, as a read entry reopens only reading.
    PK_PATH_DENY_WRITE,
    PK_PATH_BASE_DENY_READ,
    PK_PATH_BASE_DENY_READ_WRITE,
    PK_PATH_BASE_DENY_WRITE,
    PK_PATH_SECRET_FILE, // Binds the last component only, and no directory.
    PK_PATH_SECRET_FILE_WRITE,
};

enum pk_command_slot {
    PK_COMMAND_DENY,
    PK_COMMAND_APPROVAL,
    PK_COMMAND_ALLOW,
    PK_COMMAND_WHOLE,     // Listed with no words, so it may interpret scripts.
    PK_COMMAND_FOLLOW_UP, // Plumbing that an approved run of the same rule may start.
    PK_COMMAND_NARROWED,  // Some entry lists this program with words.
    PK_COMMAND_TRAITS,    // A pk_trait rather than a rule.
    PK_COMMAND_FAMILY,    // Whose helpers its descendants may run, rather than a rule.
    PK_COMMAND_TRIPWIRE,
    PK_COMMAND_FAULT,
    PK_COMMAND_PASSES, // How often the arguments are scanned again, rather than a rule.
    PK_COMMAND_PARENT, // Whose internal commands its children may run, rather than a rule.
    PK_COMMAND_INTERNAL,
    // Restrictions that bind an internal command too, as they are about words that the tool does not choose.
    PK_COMMAND_BINDS_ALL,
    PK_COMMAND_BINDS_OPEN, // Only one that passes on its caller's options. The others clear this.
};

// An internal command is matched to its last word, which this follows.
#define PK_END_BYTE 0xfd
#define PK_PARENT_DIGITS 2
#define PK_MAX_PARENTS 255

// An entry whose words may come in any order has to remember which it has seen, and such entries would
// multiply each other's states. So each is matched in a pass of its own, which feeds this before the
// arguments: PK_PASS_BYTE hex(number). An argument that starts the same way can only meet more restrictions.
#define PK_PASS_BYTE 0xfe
#define PK_MAX_PASSES 256

enum pk_trait {
    PK_TRAIT_RELAY = 1, // env: as an interpreter, it only starts the real one.
    PK_TRAIT_LOADER,    // The dynamic loader: maps a program instead of executing it.
};

enum pk_network_slot {
    PK_NETWORK_DENY,
    PK_NETWORK_ALLOW,
    PK_NETWORK_MOCK,
    PK_NETWORK_QUIET,
    PK_NETWORK_PRIVATE, // picket's control socket.
    PK_NETWORK_TRIPWIRE,
    PK_NETWORK_FAULT,
    PK_NETWORK_ALLOW_PRIVATE,
    PK_NETWORK_WITHHELD, // In no table: a name's allow entry that does not count, as the address is private.
    PK_NETWORK_ON_LINK,  // A network that the host is on, which is private whatever its addresses.
};

// The one slot beneath PK_ROOT_PATH_FAULT.
#define PK_PATH_FAULT 0

#define PK_SLOTS 15
_Static_assert(PK_PATH_SECRET_FILE_WRITE < PK_SLOTS, "the path slots have run out");
_Static_assert(PK_COMMAND_BINDS_OPEN < PK_SLOTS, "the command slots have run out");

// A slot holds PK_MARK(rule). Along a scan each keeps its maximum, so the latest entry wins.
struct pk_marks {
    union {
        struct {
            __u16 slot[PK_SLOTS];
            __u16 clear; // Bit per slot to forget here: how an allow entry reopens a blocked place.
        };
        __u64 words[4];
    };
};

#define PK_MARK(rule) ((__u16)((rule) << 1))
#define PK_MARK_EXCEPTION 1
#define PK_MARK_RULE(mark) ((mark) >> 1)

// IPv4 addresses are kept in their IPv6-mapped form. The port is in host order.
struct pk_endpoint {
    __u32 address[4];
    __u32 port;
};

// What a tripwire does beyond denying, weakest first.
enum pk_response {
    PK_RESPONSE_NONE,
    PK_RESPONSE_ALERT,
    PK_RESPONSE_FREEZE,
    PK_RESPONSE_KILL,
};

struct pk_fault {
    __u32 identity; // Of the entry's contents, so that its count of attempts outlasts a reload.
    __u32 first;    // So many attempts fail,
    __u32 chance;   // or else each does with this chance in PK_CERTAINTY.
    __u32 seed;
    __u16 index;
    __u16 error; // 0 in any other rule: a mock's port does not reach this far.
};

#define PK_CERTAINTY (1U << 31)

// How a change to a file that runs code later is checked. Tables outlast a daemon: only append.
enum pk_review_format {
    PK_REVIEW_NONE,  // It is refused.
    PK_REVIEW_LINKS, // Only making a symlink is reviewed.
    PK_REVIEW_GIT_SETTINGS,
    PK_REVIEW_GIT_POINTER,
    PK_REVIEW_GIT_HEAD,
    // From here on, removing the file is reviewed too.
    PK_REVIEW_COMMITTED,
    PK_REVIEW_SETTINGS,
    PK_REVIEW_STATE,
    PK_REVIEW_DRAFT, // The reviewer's own copy.
    // No rule has these.
    PK_REVIEW_SECRET,   // Whether the sandbox knows the file's content anyway.
    PK_REVIEW_CHECKOUT, // The call is refused, and git may be halfway through a checkout.
    PK_REVIEW_MAPPING,  // The caller is to get a copy in place of a mapping.
    PK_REVIEW_READ,     // If the sandbox knows the content, the caller is to be given it.
    PK_REVIEW_APPROVAL, // The exec waits for somebody's answer.
};

// Of one of the baseline's blocks.
struct pk_review {
    __u8 format;
    __u8 covers_cache; // It holds in the package cache too, which outlasts the rest of scratch space.
    __u8 goes_by_name; // It blocks a directory wherever that is, and so spares a content that is known.
};

struct pk_rule {
    char name[PK_RULE_NAME_BYTES]; // If there is room, a NUL follows it, and then the entry's text and
                                   // another.
    __u16 name_length;
    __u16 response;
    union {
        struct pk_endpoint mock;
        struct pk_fault fault;
        struct pk_review review;
    };
} __attribute__((aligned(8))); // So that it is copied in whole words.

_Static_assert(sizeof(struct pk_state) == 16, "states must not cross pages");
_Static_assert(sizeof(struct pk_marks) == 32, "marks must not cross pages");
_Static_assert(sizeof(struct pk_rule) == 128, "rules must not cross pages");
