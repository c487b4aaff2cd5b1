// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "secrets.h"

#include "compat/files.h"
#include "hold.h"
#include "links.h"

#define REFUSED (1ULL << 63)

// Which sandbox made a file, and which have been refused it. Pinned, so that an upgrade takes no file away.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PK_SECRET_BUCKETS);
    __type(key, __u32);
    __type(value, struct pk_file_notes);
} secret_notes PK_MAP;

PK_INLINE struct pk_file_notes *notes_of(__u64 identity)
{
    __u32 index = PK_SECRET_BUCKET(identity);
    return bpf_map_lookup_elem(&secret_notes, &index);
}

PK_GLOBAL int pk_note_writer(__u64 inode, __u64 serial)
{
    __u64 identity = pk_identity_of((struct inode *)inode);
    struct pk_file_notes *bucket = notes_of(identity);
    if (bucket && bucket->added)
        pk_drop_notes(bucket, identity, serial ? pk_file_note(identity, serial) : 0);
    return 0;
}

PK_INLINE void report_as_made(struct pk_request *request, struct inode *inode)
{
    request->event.flags |= PK_EVENT_MADE_FILE;
    request->exec.inode = BPF_CORE_READ(inode, i_ino);
    request->exec.size = pk_file_note(pk_identity_of(inode), request->event.sandbox_serial);
}

// A writer is counted before its open drops the notes. So one that this does not see will drop the new note.
PK_INLINE void note_as_made(struct pk_work *work, struct inode *inode, long long size)
{
    __u64 identity = pk_identity_of(inode);
    struct pk_file_notes *bucket = notes_of(identity);
    if (!bucket || pk_is_on_server(work->subject.magic))
        return;
    report_as_made(&work->request, inode);
    if (!pk_has_note(bucket, work->request.exec.size))
        pk_add_note(bucket, work->request.exec.size);
    __sync_fetch_and_add(&bucket->added, PK_NOTES_PER_BUCKET); // Only a barrier: the oldest stays the same.
    // A program may rename a file that it is still writing.
    if (BPF_CORE_READ(inode, i_writecount.counter) > 1 || BPF_CORE_READ(inode, i_size) != size)
        pk_drop_notes(bucket, identity, 0);
}

PK_INLINE bool ask_reviewer(struct pk_work *work, __u32 which, struct inode *inode, __u64 size, __u64 refusal)
{
    struct pk_request *request = &work->request;
    pk_name_for_reviewer(request, inode, size);
    pk_hash_begin(work);
    pk_hash_word(work, refusal + request->event.op + PK_OP_COUNT * work->secret.is_served);
    pk_hash_word(work, work->secret.changed);
    pk_hash_text(work, which == PK_TEXT_TARGET ? PK_TEXT_TARGET : PK_TEXT_OTHER);
    pk_hash_end(work);
    __u64 key = pk_hold_key(work->hash[0]);
    const struct pk_hold *hold = bpf_map_lookup_elem(&holds, &key);
    if (!hold || (!hold->has_passed && bpf_ktime_get_boot_ns() < hold->deadline_ns)) {
        work->secret.key = key;
        work->secret.which = which;
        return false;
    }
    bool has_passed = hold->has_passed;
    bpf_map_delete_elem(&holds, &key);
    struct pk_file_notes *bucket = notes_of(pk_identity_of(inode));
    // A served read also fails for a caller that is being traced, which says nothing of the file.
    if (bucket && !has_passed && !work->secret.is_served)
        pk_add_note(bucket, refusal);
    return has_passed;
}

PK_GLOBAL int pk_knows_file(struct pk_work *work, __u32 which)
{
    if (!work)
        return false;
    const struct pk_request *request = &work->request;
    struct dentry *dentry = which == PK_TEXT_TARGET ? work->secret.source : work->secret.destination;
    struct inode *inode;
    __u64 size;
    if (BPF_CORE_READ_INTO(&inode, dentry, d_inode) < 0)
        return false;
    if (!inode)
        return true;
    if (BPF_CORE_READ_INTO(&size, inode, i_size) < 0)
        return false;
    work->secret.changed = pk_change_time(inode);
    __u32 type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
    __u64 identity = pk_identity_of(inode);
    __u64 serial = request->event.sandbox_serial;
    __u64 refusal = pk_file_note(identity, pk_stir(serial, size) | REFUSED);
    const struct pk_file_notes *bucket = notes_of(identity);
    // Each file in a directory is asked about by itself, unless they all move at once.
    if (type != S_IFREG && type != S_IFLNK)
        return type == S_IFDIR && request->event.op != PK_OP_RENAME;
    if (pk_has_note(bucket, pk_file_note(identity, serial)))
        return true;
    // That is how a new file is met, and an empty one has nothing to lose.
    bool is_empty = type == S_IFREG && !size && request->event.op != PK_OP_READ;
    if (!is_empty && (pk_has_note(bucket, refusal) || !ask_reviewer(work, which, inode, size, refusal)))
        return false;
    if (request->event.op == PK_OP_WRITE)
        note_as_made(work, inode, (long long)size);
    return true;
}

PK_GLOBAL int pk_is_still_known(struct pk_work *work, __u64 address)
{
    if (!work)
        return false;
    struct inode *inode = (struct inode *)address;
    const struct pk_event *event = &work->request.event;
    __u64 identity = pk_identity_of(inode);
    if (pk_has_note(notes_of(identity), pk_file_note(identity, event->sandbox_serial)))
        return true;
    int writers;
    return BPF_CORE_READ_INTO(&writers, inode, i_writecount.counter) == 0 &&
           writers <= (event->op == PK_OP_WRITE) && pk_change_time(inode) == work->secret.changed;
}

PK_GLOBAL int pk_knows_content(struct pk_work *work)
{
    if (!work)
        return false;
    __u32 passed = work->request.review.passed_secrets;
    struct dentry *source = work->secret.source;
    struct inode *inode = BPF_CORE_READ(source, d_inode);
    long long size = BPF_CORE_READ(inode, i_size);
    if ((passed & 1 << PK_TEXT_TARGET) && !pk_knows_file(work, PK_TEXT_TARGET))
        return false;
    // A writer that has it open would go on under the new name.
    if ((passed & 1 << PK_TEXT_TARGET) && work->request.event.op == PK_OP_RENAME &&
        !pk_is_still_known(work, (__u64)inode))
        return false;
    if (!(passed & 1 << PK_TEXT_OTHER))
        return passed != 0;
    // What the user later writes under the new name must not show under another, or in a pipe.
    __u32 type = work->subject.mode & S_IFMT;
    if ((type != S_IFLNK && (type != S_IFREG || pk_has_other_names(source))) ||
        !pk_knows_file(work, PK_TEXT_OTHER))
        return false;
    note_as_made(work, inode, size);
    return true;
}
