// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// A file with a secret's name is open to a sandbox that knows its content anyway: one that the sandbox made
// and nobody else has opened for writing, or one that picket-review finds in git or the ledger.
#pragma once

#include "hook.h"
#include "shared/kernel_files.h"
#include "shared/naming.h"

// secrets.bpf.c
// For the paths on which the last verdict passed over a block. If not, work->secret may say whom to ask.
int pk_knows_content(struct pk_work *work);
// Whether nobody else can have written to the inode since that verdict, nor has it open to.
int pk_is_still_known(struct pk_work *work, __u64 address);
// A process is opening a file for writing. `serial` is its sandbox's, or 0.
int pk_note_writer(__u64 inode, __u64 serial);
// Global only so that the verifier reads it once.
int pk_knows_file(struct pk_work *work, __u32 which);

// The reviewer answers for the inode with this number and size, whatever has the path by then.
PK_INLINE void pk_name_for_reviewer(struct pk_request *request, struct inode *inode, __u64 size)
{
    request->exec.inode = BPF_CORE_READ(inode, i_ino);
    request->exec.size = size;
    request->event.held.generation = BPF_CORE_READ(inode, i_generation);
}

// Follows a denial. `source` and `destination` are the dentries of the two texts; the second may be NULL.
// Inline, as the verifier allows only eight frames.
PK_INLINE void pk_reconsider_secret(struct pk_work *work, __u32 access, struct dentry *source,
                                    struct dentry *destination)
{
    struct pk_request *request = &work->request;
    const __u16 *marks = request->cursor.marks.slot;
    if (request->event.class != PK_BLOCKED_PATH || request->event.op == PK_OP_LINK ||
        !(request->rule.review.goes_by_name | marks[PK_PATH_SECRET_FILE] |
          marks[PK_PATH_SECRET_FILE_WRITE]) ||
        pk_awaits_review(request))
        return;
    work->secret.source = source;
    work->secret.destination = destination;
    request->content = PK_CONTENT_KNOWN;
    if ((!pk_judge_file(request, access) || pk_awaits_review(request)) && pk_knows_content(work))
        return;
    request->content = PK_CONTENT_USERS;
    pk_judge_file(request, access);
}
