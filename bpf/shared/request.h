// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// One question put to a policy, with the matcher's working state and the answer.
// The kernel and the host fill it in their own ways and then run the same functions on it.
#pragma once

#include "shared/event.h"
#include "shared/exec.h"

struct pk_span {
    __u32 start;
    __u32 length;
};

// Where a scan stands. Loop state lives here, not on the stack, so the verifier need not track it.
struct pk_cursor {
    __u32 state;
    __u32 position, end;
    __u32 folded; // Offset of the marks that this scan took last. Taking them again would change nothing.
    struct pk_marks marks;
};

// Of numbers other than 0.
struct pk_small_set {
    __u32 count;
    __u32 values[PK_MAX_SPELLING_STATES];
} __attribute__((aligned(8)));

// Lengths are in characters.
struct pk_short_name {
    __u32 length, unpadded_length;
    __u32 base_length; // 0 unless the base ends in ~ and a number.
    __u8 has_base, awaits_digit, has_number;
};

// Where a scan of every spelling stands. See spellings.c.
struct pk_spellings {
    __u32 naming;
    __u32 position, text_end, end;
    __u32 directory_end, grandparent_end; // Where to leave bookmarks.
    __u32 code;                           // The current character's.
    __u32 forms[PK_MAX_FORMS], form_count;
    __u32 member, form, state, bytes_left; // Which form is being fed from which state, and how far.
    __u32 clear;
    __u32 has_short_name;
    struct pk_short_name name;
    struct pk_small_set from, to;
    struct pk_small_set unpadded; // The states before the dots and spaces that the name so far ends in.
    struct pk_small_set blocks, openings;
};

enum pk_kind {
    PK_KIND_FILE,
    PK_KIND_DIRECTORY,
    PK_KIND_SYMLINK,
};

// Whose content a file has. The baseline's secrets are the user's.
enum pk_content {
    PK_CONTENT_USERS,
    PK_CONTENT_KNOWN, // The sandbox made it, or git has it. No name makes that a secret.
    PK_CONTENT_COPY,  // The launcher has mounted a copy without credentials over the user's file.
};

// The policy's verdict, set aside while stricter tables have their say.
struct pk_saved_verdict {
    __u64 tables;
    __u32 listed;
    __u32 error;
    __u32 flags;
    __u32 response;
    __u16 class;
    __u16 rule;
    struct pk_rule rule_record;
    struct pk_marks marks;
};

// What a scan leaves in the request.
struct pk_findings {
    __u32 tables_flags, first_policy_rule;
    struct pk_marks marks;
};

#define PK_BOOKMARK_STATES 4

// Where the scan of a directory's path ended. Only a scan of every spelling ends in more than one state.
struct pk_bookmark {
    __u64 directory, tables;
    __u16 root, scan;
    __u16 has_short_name, count;
    __u32 states[PK_BOOKMARK_STATES];
    struct pk_findings findings;
};

#define PK_BOOKMARKS 32

struct pk_location_states {
    __u32 by_pair, by_path;
};

// Where each scan of a program stands when it comes to the arguments.
struct pk_known_program {
    __u64 program, tables;
    __u32 family;
    __u32 by_name, by_file;
    struct pk_location_states for_all, for_family;
    struct pk_findings findings;
};

#define PK_KNOWN_PROGRAMS 16

// The rule that was last read from the tables.
struct pk_known_rule {
    __u64 tables;
    __u32 number;
    struct pk_rule record;
};

// What the rules say of an address. A connection is judged by two hooks, and is seldom the only one.
struct pk_known_address {
    __u64 tables;
    __u32 root;
    struct pk_endpoint endpoint;
    struct pk_findings findings;
};

#define PK_KNOWN_ADDRESSES 4

// What the rules that were passed over ask for.
struct pk_wanted_review {
    __u16 rule;
    __u8 target, other; // A pk_review_format for each path.
    __u16 makes_symlink;
    __u16 passed_secrets; // A bit for each text on which only its known content lifts a block.
};

#define PK_KEY_OFFSET (PK_TEXT_COUNT * PK_TEXT_BYTES)
#define PK_KEY_BYTES 16

struct pk_request {
    __u64 tables;                // In the kernel a generation; on the host the address of the tables.
    __u64 ceilings[PK_CEILINGS]; // Likewise, or 0.
    __u64 directory;   // A hash of the target text's first parent_length bytes, or 0 if none was made.
    __u64 target_hash; // With `directory`: what that would be for a name in the target.
    __u64 grandparent; // With `directory`: the same for the first grandparent_length bytes. Both can be 0.
    __u32 grandparent_length;
    __u32 path_root;
    __u32 broken; // A lookup failed, so no answer can be trusted.
    __u16 kind;
    __u16 content;
    __u32 is_placeholder; // The address was made up for a mocked name, and leads nowhere.
    __u32 parent_length;  // Of the target or a new symlink's path, up to and with its last slash.
    __u32 error;          // The errno of a denial.
    __u32 listed;         // The policy, not the baseline, allowed it.
    __u32 tables_flags;
    __u32 first_policy_rule;
    __u32 naming[PK_TEXT_COUNT]; // For a path, the loosest pk_naming of the directories on it.
    __u32 scans_spellings;
    struct pk_spellings spellings;
    struct pk_cursor cursor;
    struct pk_marks source_marks;
    struct pk_saved_verdict saved;
    struct pk_guard guard;
    struct pk_wanted_review review;
    struct pk_exec exec;
    struct pk_event event;
    struct pk_rule rule;
    struct pk_span span[PK_TEXT_COUNT];
    // Tables never change, so these and what follows the texts outlast a request.
    struct pk_known_rule known_rule;
    struct pk_known_address known_addresses[PK_KNOWN_ADDRESSES];
    // The texts, then a short key. Other fields must follow: the verifier adds the largest offset
    // to the largest length, unaware that the two never meet.
    char text[PK_KEY_OFFSET + PK_KEY_BYTES] __attribute__((aligned(8)));
    struct pk_bookmark bookmarks[PK_BOOKMARKS];
    struct pk_known_program known_programs[PK_KNOWN_PROGRAMS];
};

#define PK_TEXT_MASK (PK_TEXT_BYTES - 1)
#define PK_TEXT_AT(request, which) ((request)->text + (unsigned long)(which) * PK_TEXT_BYTES)
