// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The sandboxes that may have a file open for its known content (secrets.h). A descriptor outlasts the
// verdict on its open, so once anybody else opens the file for writing, their next read is judged afresh.
#pragma once

#include "files.h"
#include "loans.h"
#include "secrets.h"

#define PK_READERS_PER_FILE 32

// Each is 0, or a pk_reader with PK_READER_STALE if its next read is to be judged.
struct pk_readers {
    __u64 entries[PK_READERS_PER_FILE];
    // A sandbox has given it a secret's name. Any may have opened it before, so one with no entry is stale.
    __u64 was_moved;
};

enum pk_standing {
    PK_UNFOLLOWED,
    PK_UP_TO_DATE,
    PK_STALE,
};

#define PK_READER_STALE 1ULL
#define PK_READER_SERIAL_SHIFT 16

// An open file keeps its inode, and so this, in memory.
struct {
    __uint(type, BPF_MAP_TYPE_INODE_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct pk_readers);
} readers PK_MAP;

// readers.bpf.c
// Each of these takes NULL for a file that has no readers.
int pk_find_reader(struct pk_readers *known, __u64 reader); // Its index, or PK_READERS_PER_FILE.
int pk_standing_of(struct pk_readers *known, __u64 reader);
int pk_forget_reader(struct pk_readers *known, __u64 reader);
int pk_outdate_readers(struct pk_readers *known, __u64 writer);
int pk_add_reader(struct pk_readers *known, struct pk_work *work);

PK_INLINE __u64 pk_reader(__u64 serial, __u32 slot)
{
    return serial << PK_READER_SERIAL_SHIFT | slot << 1;
}

PK_INLINE struct pk_readers *pk_readers_of(struct inode *inode, __u64 flags)
{
    return bpf_inode_storage_get(&readers, inode, NULL, flags);
}

PK_INLINE bool pk_is_allowed_as_known(const struct pk_work *work)
{
    return work->request.content == PK_CONTENT_KNOWN && !work->request.error &&
           (work->subject.mode & S_IFMT) == S_IFREG;
}

PK_INLINE int pk_judge_as_users(struct pk_request *request, __u32 access)
{
    request->content = PK_CONTENT_USERS;
    request->event.flags &= ~PK_EVENT_MADE_FILE;
    return pk_judge_file(request, access);
}

// Follows a verdict on a call that can leave `inode` open for reading. Denies it if it cannot be followed up.
PK_INLINE void pk_follow_reader(struct pk_work *work, struct inode *inode, __u32 access)
{
    struct pk_request *request = &work->request;
    if (pk_is_allowed_as_known(work) &&
        !pk_add_reader(pk_readers_of(inode, BPF_LOCAL_STORAGE_GET_F_CREATE), work))
        pk_judge_as_users(request, access);
    // A grant has opened it since, or it has another name by now. Elsewhere, the next read finds that out.
    else if (!request->error && request->content != PK_CONTENT_KNOWN && pk_is_on_server(work->subject.magic))
        pk_forget_reader(pk_readers_of(inode, 0),
                         pk_reader(request->event.sandbox_serial, request->event.sandbox_slot));
}

// A loan that comes after the store finds it, and one from before is found here.
PK_INLINE bool pk_mark_as_moved(struct inode *inode)
{
    struct pk_readers *known =
        !inode || pk_may_be_lent(inode) ? NULL : pk_readers_of(inode, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!known)
        return false;
    __sync_lock_test_and_set(&known->was_moved, true);
    // What is open under the old name is judged at its next read.
    pk_outdate_readers(known, 0);
    return !pk_may_be_lent(inode);
}

// Follows the verdict on a rename. From a server's file, that could take another host's edit since the review
// to a name that anybody may read. On EXDEV, mv makes a copy, which has neither trouble.
PK_INLINE void pk_follow_move(struct pk_work *work, struct inode *inode)
{
    struct pk_request *request = &work->request;
    if (!pk_is_allowed_as_known(work) ||
        (request->review.passed_secrets & 1 << PK_TEXT_OTHER ? pk_mark_as_moved(inode)
                                                             : !pk_is_on_server(work->subject.magic)) ||
        !pk_judge_as_users(request, PK_ACCESS_MOVE))
        return;
    request->error = EXDEV;
    request->event.flags |= PK_EVENT_QUIET;
}

PK_INLINE int pk_standing(struct inode *inode, const struct pk_sandbox *sandbox)
{
    struct pk_readers *known = pk_readers_of(inode, 0);
    return known ? pk_standing_of(known, pk_reader(sandbox->serial, sandbox->slot)) : PK_UNFOLLOWED;
}

// For a call that lends a file's own pages. Returns the current task's sandbox if that may not have them.
PK_INLINE const struct pk_sandbox *pk_refused_borrower(struct inode *inode)
{
    if ((inode->i_mode & S_IFMT) != S_IFREG || (pk_loan_of(inode, 0) && !pk_readers_of(inode, 0)))
        return NULL;
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (!sandbox || pk_standing(inode, sandbox))
        return sandbox;
    pk_note_loan(inode);
    return pk_standing(inode, sandbox) ? sandbox : NULL;
}

// A mapping shows later writes with no call to judge. On ENODEV, most programs read the file instead. git
// does not, but asks for a private one, in whose place picket-review can put a copy.
PK_INLINE int pk_refuse_mapping(const struct pk_sandbox *sandbox, struct file *file, unsigned long protection,
                                unsigned long flags)
{
    if ((flags & MAP_TYPE) != MAP_PRIVATE || (protection & PROT_EXEC))
        return -ENODEV;
    struct pk_work *work = pk_begin(sandbox, PK_OP_READ);
    if (!work)
        return -ENODEV;
    work->silent = true;
    work->request.error = ENODEV;
    pk_describe_dentry(work, file->f_path.dentry);
    work->request.review = (struct pk_wanted_review){
        .target = pk_is_on_server(work->subject.magic) ? PK_REVIEW_READ : PK_REVIEW_MAPPING};
    pk_name_for_reviewer(&work->request, file->f_inode, file->f_inode->i_size);
    if (pk_locate(work, PK_TEXT_TARGET, file->f_path.mnt, file->f_path.dentry))
        pk_hold(work, pk_hold_key(0));
    return pk_end(work);
}
