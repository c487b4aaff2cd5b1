// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "readers.h"

PK_GLOBAL int pk_find_reader(struct pk_readers *known, __u64 reader)
{
    for (int index = 0; known && index < PK_READERS_PER_FILE; index++)
        if ((known->entries[index] & ~PK_READER_STALE) == reader)
            return index;
    return PK_READERS_PER_FILE;
}

PK_INLINE __u64 *entry_of(struct pk_readers *known, __u64 reader)
{
    unsigned long index = (unsigned long)pk_find_reader(known, reader);
    if (index >= PK_READERS_PER_FILE)
        return NULL;
    PK_OPAQUE(index);
    return &known->entries[index % PK_READERS_PER_FILE];
}

PK_GLOBAL int pk_standing_of(struct pk_readers *known, __u64 reader)
{
    const __u64 *entry = known ? entry_of(known, reader) : NULL;
    if (entry)
        return *entry & PK_READER_STALE ? PK_STALE : PK_UP_TO_DATE;
    return known && known->was_moved ? PK_STALE : PK_UNFOLLOWED;
}

PK_GLOBAL int pk_forget_reader(struct pk_readers *known, __u64 reader)
{
    __u64 *entry = known ? entry_of(known, reader) : NULL;
    if (entry)
        *entry = 0;
    return 0;
}

// Global, so that the verifier does not follow each branch through the rest of a loop.
PK_GLOBAL int pk_outdate_entry(__u64 *entry, __u64 writer)
{
    if (entry && *entry && *entry != writer)
        __sync_fetch_and_or(entry, PK_READER_STALE);
    return 0;
}

PK_GLOBAL int pk_outdate_readers(struct pk_readers *known, __u64 writer)
{
    for (int index = 0; known && index < PK_READERS_PER_FILE; index++)
        pk_outdate_entry(&known->entries[index], writer);
    return 0;
}

// Takes an entry that is free, or whose sandbox has ended.
PK_GLOBAL int pk_take_entry(__u64 *entry, __u64 reader)
{
    if (!entry)
        return false;
    __u64 former = *entry;
    const struct pk_sandbox *sandbox = pk_sandbox_at((__u16)former >> 1);
    if (former && sandbox && pk_reader(sandbox->serial, sandbox->slot) == (former & ~PK_READER_STALE))
        return (former & ~PK_READER_STALE) == reader;
    return __sync_val_compare_and_swap(entry, former, reader | PK_READER_STALE) == former;
}

PK_GLOBAL int pk_add_reader(struct pk_readers *known, struct pk_work *work)
{
    if (!known || !work)
        return false;
    const struct pk_event *event = &work->request.event;
    __u64 reader = pk_reader(event->sandbox_serial, event->sandbox_slot);
    bool is_listed = entry_of(known, reader);
    for (int index = 0; !is_listed && index < PK_READERS_PER_FILE; index++)
        is_listed = pk_take_entry(&known->entries[index], reader);
    __u64 *entry = entry_of(known, reader);
    struct dentry *source = work->secret.source;
    struct inode *inode = BPF_CORE_READ(source, d_inode);
    if (!entry || !inode)
        return false;
    // A writer that comes after this store finds the entry, and one from before is found here. One on another
    // host is never seen, so there each read is served.
    __sync_lock_test_and_set(entry, pk_is_on_server(work->subject.magic) ? reader | PK_READER_STALE : reader);
    if (pk_is_still_known(work, (__u64)inode))
        return true;
    __sync_fetch_and_or(entry, PK_READER_STALE);
    return false;
}

SEC("lsm/file_permission")
int BPF_PROG(file_permission, struct file *file, int mask)
{
    // Every read and write on the host comes this far.
    struct inode *inode = file->f_inode;
    if (!(mask & MAY_READ) || (inode->i_mode & S_IFMT) != S_IFREG)
        return 0;
    // On this error, programs copy instead.
    if (pk_is_splicing())
        return pk_refused_borrower(inode) ? -EINVAL : 0;
    struct pk_readers *known = pk_readers_of(inode, 0);
    const struct pk_sandbox *sandbox = known ? pk_confining_sandbox() : NULL;
    if (!sandbox)
        return 0;
    __u64 reader = pk_reader(sandbox->serial, sandbox->slot);
    if (pk_standing_of(known, reader) != PK_STALE)
        return 0;

    struct pk_work *work = pk_begin(sandbox, PK_OP_READ);
    if (!work)
        return -EACCES;
    work->silent = true;
    work->mnt = file->f_path.mnt;
    pk_describe_entry(work, file->f_path.dentry);
    work->secret.is_served = pk_is_on_server(work->subject.magic);
    // A grant may have opened it since, or it has another name by now.
    if (!pk_check_file(work) && work->request.content != PK_CONTENT_KNOWN)
        pk_forget_reader(known, reader);
    pk_follow_reader(work, inode, PK_ACCESS_READ);
    pk_hold_for_review(work);
    return pk_end(work);
}
