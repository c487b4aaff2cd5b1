// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Every limit that the kernel programs and user space must agree on.
#pragma once

#define PK_MAX_SANDBOXES 1024
#define PK_MAX_GENERATIONS (8 * PK_MAX_SANDBOXES)
#define PK_MAX_POLICY_RULES 10000
#define PK_MAX_POLICY_BYTES (1 << 20)
#define PK_MAX_TABLE_BYTES (120 << 20)
#define PK_MAX_CGROUP_DEPTH 31
#define PK_MAX_FAULTS 64
// Above this are the kernel's internal codes, which make it restart a call.
#define PK_MAX_FAULT_ERRNO 133

// Across all sandboxes: tasks that have state in the kernel, in the first map and in its overflow;
#define PK_FIRST_TASKS (1 << 15)
#define PK_OVERFLOW_TASKS (1 << 18)
// DNS answers; and approvals that are given and not yet used.
#define PK_MAX_NAMES (1 << 18)
#define PK_MAX_APPROVALS (1 << 14)

// PATH_MAX. Also how much of a command line is judged and logged.
#define PK_TEXT_BYTES 4096
#define PK_NAME_MAX 255
#define PK_RULE_NAME_BYTES 104

// On a file system that ignores case: the states that a path's spellings can lead to, and a character's
// forms.
#define PK_MAX_SPELLING_STATES 64
#define PK_MAX_FORMS 4

// Of one file's names, how many are judged before it is changed.
#define PK_MAX_HARD_LINKS 1024
// Unlinks of files with other names that are remembered, across all sandboxes.
#define PK_UNLINK_NOTES (1 << 14)

#define PK_RING_BYTES (8 << 20)
// Hooks in progress at once, across all sandboxes. A preempted hook keeps its request.
#define PK_REQUEST_POOL 1024
// Distinct events a sandbox can merge repeats into between two harvests.
#define PK_REPEAT_SLOTS 256
