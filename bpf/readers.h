// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The sandboxes that may have a file open for its known content (secrets.h). A descriptor outlasts the
// verdict on its open, so once anybody else opens the file for writing, their next read is judged afresh.
#pragma once

#include "files.h"

#define PK_READERS_PER_FILE 32

// Each is 0, or a pk_reader with PK_READER_STALE if its next read is to be judged.
struct pk_readers {
    __u64 entries[PK_READERS_PER_FILE];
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

// Follows a verdict on a call that can leave `inode` open for reading. Denies it if it cannot be followed up.
PK_INLINE void pk_follow_reader(struct pk_work *work, struct inode *inode, __u32 access)
{
    struct pk_request *request = &work->request;
    if (request->content != PK_CONTENT_KNOWN || request->error || (work->subject.mode & S_IFMT) != S_IFREG ||
        (inode && pk_add_reader(pk_readers_of(inode, BPF_LOCAL_STORAGE_GET_F_CREATE), work)))
        return;
    request->content = PK_CONTENT_USERS;
    request->event.flags &= ~PK_EVENT_MADE_FILE;
    pk_judge_file(request, access);
}

// The current task's sandbox, if that is among the file's readers.
PK_INLINE const struct pk_sandbox *pk_reading_sandbox(struct file *file)
{
    struct pk_readers *known = pk_readers_of(file->f_inode, 0);
    const struct pk_sandbox *sandbox = known ? pk_confining_sandbox() : NULL;
    return sandbox && pk_find_reader(known, pk_reader(sandbox->serial, sandbox->slot)) < PK_READERS_PER_FILE
               ? sandbox
               : NULL;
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
    work->request.review = (struct pk_wanted_review){.target = PK_REVIEW_MAPPING};
    pk_describe_dentry(work, file->f_path.dentry);
    if (pk_locate(work, PK_TEXT_TARGET, file->f_path.mnt, file->f_path.dentry))
        pk_hold(work, pk_hold_key(0));
    return pk_end(work);
}
