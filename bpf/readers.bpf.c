// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "readers.h"

#include "secrets.h"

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
    // What is open under the old name is judged at its next read, which a mapping does not have.
    if (event->op == PK_OP_RENAME) {
        __sync_fetch_and_or(entry, PK_READER_STALE);
        struct rb_node *mappings;
        return BPF_CORE_READ_INTO(&mappings, inode, i_mapping, i_mmap.rb_root.rb_node) == 0 && !mappings;
    }
    // A writer that comes after this store finds the entry, and one from before is found here. One on another
    // host is never seen, so there each read is judged.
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
    struct pk_readers *known = pk_readers_of(inode, 0);
    if (!known)
        return 0;
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    __u64 *entry = sandbox ? entry_of(known, pk_reader(sandbox->serial, sandbox->slot)) : NULL;
    if (!entry)
        return 0;
    // Those lend the file's own pages, which would show a later write. On this error, programs copy instead.
    if (pk_is_splicing())
        return -EINVAL;
    if (!(*entry & PK_READER_STALE))
        return 0;

    struct pk_work *work = pk_begin(sandbox, PK_OP_READ);
    if (!work)
        return -EACCES;
    work->silent = true;
    work->mnt = file->f_path.mnt;
    pk_describe_entry(work, file->f_path.dentry);
    // A grant may have opened it since, or it has another name by now.
    if (!pk_check_file(work) && work->request.content != PK_CONTENT_KNOWN)
        *entry = 0;
    pk_follow_reader(work, inode, PK_ACCESS_READ);
    pk_hold_for_review(work);
    return pk_end(work);
}
