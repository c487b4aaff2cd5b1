// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Hard links. A file may be changed only if every one of its names is writable, or an edit in the workspace
// would reach a package store or another repository.
//
// An inode counts its names but does not list them. Those in the dentry cache can be judged, and the count
// says whether any is missing. A name that is missing counts as unwritable, unless this sandbox made
// every link to the file.
#pragma once

#include "compat/files.h"
#include "notes.h"
#include "shared/naming.h"

#define PK_LINK_BUCKETS (1 << 13)

// Which sandbox gave a file every name after its first.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PK_LINK_BUCKETS);
    __type(key, __u32);
    __type(value, struct pk_file_notes);
} own_links PK_MAP;

// The addresses of dentries that a sandbox is removing from a file with other names. The count of names
// drops before the dentry leaves the cache, and meanwhile it must not pass for one of those that remain.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, PK_UNLINK_NOTES);
    __type(key, __u64);
    __type(value, __u8);
} own_unlinks PK_MAP;

// links.bpf.c
int pk_note_link(__u64 dentry, __u32 slot);
int pk_note_unlink(__u64 dentry);

PK_INLINE struct pk_file_notes *pk_link_notes_of(__u64 identity)
{
    __u32 index = identity % PK_LINK_BUCKETS;
    return bpf_map_lookup_elem(&own_links, &index);
}

PK_INLINE bool pk_made_every_link(__u64 identity, __u64 serial)
{
    return pk_has_note(pk_link_notes_of(identity), pk_file_note(identity, serial));
}

// Read the count of names first.
PK_INLINE bool pk_is_being_unlinked(__u64 dentry)
{
    pk_read_barrier();
    return bpf_map_lookup_elem(&own_unlinks, &dentry);
}

// A dentry that was unlinked is not among the names that are counted, though a descriptor still leads to it.
// Being unhashed does not prove that: so is a new file's in a directory that ignores case.
PK_INLINE bool pk_has_other_names(struct dentry *dentry)
{
    __u32 count = BPF_CORE_READ(dentry, d_inode, i_nlink);
    if (count != 1)
        return count > 1;
    return pk_is_being_unlinked((__u64)dentry) ||
           (!BPF_CORE_READ(dentry, d_hash.pprev) && (BPF_CORE_READ(dentry, d_flags) & DCACHE_CANT_MOUNT));
}

static __attribute__((unused)) long pk_judge_next_name(__u32 index, void *context)
{
    struct pk_work *work = *(struct pk_work **)context;
    struct pk_request *request = &work->request;
    struct pk_names *search = &work->names;
    struct hlist_node *link = search->next;
    struct dentry *dentry = pk_dentry_of_alias(link);
    if (!link || BPF_CORE_READ(dentry, d_inode) != search->inode)
        return 1;
    search->next = BPF_CORE_READ(link, next);
    if (pk_is_being_unlinked((__u64)dentry) || !BPF_CORE_READ(dentry, d_hash.pprev))
        return 0;
    request->broken = !pk_locate(work, PK_TEXT_TARGET, work->mnt, dentry);
    search->has_unwritable = pk_judge_file(request, PK_ACCESS_WRITE) || !pk_policy_allows(request);
    // Where a server matches names, the cache can hold one name in several spellings.
    search->writable += request->naming[PK_TEXT_TARGET] != PK_NAMING_DOS;
    return search->has_unwritable;
}

// Whether the regular file at work->dentry has a name that the sandbox may not write, or that cannot be
// found. Overwrites the request's target and verdict. Inline, as the verifier allows only eight frames.
PK_INLINE bool pk_has_unwritable_name(struct pk_work *work)
{
    struct dentry *dentry = work->dentry;
    if (!pk_has_other_names(dentry))
        return false;
    struct inode *inode = BPF_CORE_READ(dentry, d_inode);
    const __u64 *links_made = pk_reuse_counter((__u64)inode);
    if (!links_made)
        return true;

    // New names join at the head, so a walk that starts before the count is read meets none that the count
    // lacks. It could meet one twice if a link took a dentry back to the head, which links_made shows.
    __u64 links_before = *(const volatile __u64 *)links_made;
    pk_read_barrier();
    work->names = (struct pk_names){.inode = inode, .next = BPF_CORE_READ(inode, i_dentry.first)};
    pk_read_barrier();
    __u32 count = BPF_CORE_READ(inode, i_nlink);
    struct pk_work *context = work;
    work->request.kind = PK_KIND_FILE;
    bpf_loop(PK_MAX_HARD_LINKS, pk_judge_next_name, &context, 0);
    work->dentry = dentry;
    pk_read_barrier();
    if (work->names.has_unwritable)
        return true;
    if (work->names.writable >= count && *(const volatile __u64 *)links_made == links_before)
        return false;
    return !pk_made_every_link(pk_identity_of(inode), work->request.event.sandbox_serial);
}
