// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Remembers paths: a directory's, so that a file's costs only its own name, and those that an exec needs.
#include "links.h"

// A pseudo-terminal is named while its master is being opened, so the current task is its owner. This is no
// part of the cache, but a hook of its own would run for every inode on the host.
PK_INLINE void note_terminal(struct inode *inode)
{
    const struct pk_sandbox *sandbox = pk_is_null(inode) ? NULL : pk_enclosing_sandbox();
    if (sandbox) {
        __u64 serial = sandbox->serial;
        bpf_inode_storage_get(&terminals, inode, &serial, BPF_LOCAL_STORAGE_GET_F_CREATE);
    }
}

// The kernel reuses a dentry for a new file of the same name, and its memory for any name.
SEC("lsm/d_instantiate")
int BPF_PROG(d_instantiate, struct dentry *dentry, struct inode *inode)
{
    __u64 address = pk_address(dentry);
    __u64 *reuses = pk_reuse_counter(address);
    if (reuses)
        __sync_fetch_and_add(reuses, 1);
    // Sockets and pipes are made too often to pay for the rest, which cannot concern them.
    const struct super_block *filesystem = dentry->d_sb;
    if (filesystem->s_flags & SB_KERNMOUNT)
        return 0;
    if (filesystem->s_magic == DEVPTS_SUPER_MAGIC)
        note_terminal(inode);
    if (bpf_map_lookup_elem(&own_unlinks, &address))
        bpf_map_delete_elem(&own_unlinks, &address);
    return 0;
}

// Puts a known path at the start of a text, in whole blocks, which need no helper.
PK_INLINE void recall(struct pk_request *request, unsigned long text, const struct pk_known_path *known)
{
    struct block {
        __u64 words[4];
    } *to = (struct block *)PK_TEXT_AT(request, text);
    const struct block *from = (const struct block *)known->text;
    __u32 length = known->length;
    for (unsigned long index = 0; index < sizeof known->text / sizeof *from; index++) {
        if (index * sizeof *from >= length)
            break;
        to[index] = from[index];
    }
    request->span[text] = (struct pk_span){0, length};
}

// Copies a text. Returns false, and leaves the entry unused, if that with a slash after it would not fit.
PK_INLINE bool keep(const struct pk_request *request, unsigned long text, struct pk_known_path *known,
                    __u64 key)
{
    unsigned long start = request->span[text].start, length = request->span[text].length;
    known->key = 0;
    PK_OPAQUE(start);
    PK_OPAQUE(length);
    if (length >= sizeof known->text ||
        bpf_probe_read_kernel(known->text, length, PK_TEXT_AT(request, text) + (start & PK_TEXT_MASK)))
        return false;
    known->key = key;
    known->length = length;
    known->text[length] = '/';
    return true;
}

PK_INLINE struct pk_known_path *slot_of(struct pk_work *work, __u64 key)
{
    return &work->known_paths[key % PK_KNOWN_PATHS];
}

// Its text ends in a slash, so it has another key than the same dentry's whole path.
PK_INLINE __u64 directory_key(const struct pk_work *work, __u64 stamp, const struct dentry *directory)
{
    return ~pk_key_of(stamp, (__u64)work->mnt, (__u64)directory);
}

// Keeps the target, which pk_hash_target has just hashed, as a directory.
PK_INLINE bool keep_directory(struct pk_work *work, struct pk_known_path *known, __u64 key)
{
    const struct pk_request *request = &work->request;
    if (!keep(request, PK_TEXT_TARGET, known, key))
        return false;
    known->length += known->length > 1;
    known->naming = request->naming[PK_TEXT_TARGET];
    known->hash = request->target_hash;
    known->hash_state = work->hash_state;
    return true;
}

// Walks a directory into `known`, and returns whether it is there.
PK_INLINE bool walk_directory(struct pk_work *work, struct dentry *directory, __u64 stamp,
                              struct pk_known_path *known, __u64 key)
{
    struct dentry *subject = work->dentry;
    work->dentry = directory;
    work->walk.is_of_directory = true;
    bool is_whole = pk_walk(work, PK_TEXT_TARGET);
    work->walk.is_of_directory = false;
    work->dentry = subject;
    if (!is_whole || !pk_walk_had_stamp(work, stamp))
        return false;
    pk_hash_target(work, NULL);
    // chattr changes no key, so a naming that it could change serves this once.
    return keep_directory(work, known, work->walk.naming_can_change ? 0 : key);
}

// Makes the target of a known directory and a dentry's name, and hashes it. Fails if the dentry has moved.
PK_INLINE bool join(struct pk_work *work, const struct pk_known_path *directory, struct dentry *dentry,
                    const struct pk_entry *entry)
{
    struct pk_request *request = &work->request;
    recall(request, PK_TEXT_TARGET, directory);
    unsigned long start = directory->length, length = entry->name_length;
    PK_OPAQUE(start);
    PK_OPAQUE(length);
    char *name = PK_TEXT_AT(request, PK_TEXT_TARGET) + (start & PK_NAME_MAX);
    if (length > PK_NAME_MAX || bpf_probe_read_kernel(name, length, entry->name))
        return false;
    pk_read_barrier();
    if (pk_sequence_of((__u64)dentry) != entry->sequence || (entry->sequence & 1))
        return false;
    request->span[PK_TEXT_TARGET].length += length;
    request->parent_length = start;
    request->directory = directory->hash;
    request->naming[PK_TEXT_TARGET] = directory->naming;
    pk_hash_target(work, directory);
    return true;
}

// For a root, or a dentry that moved after its stamp was taken, this is no directory's stamp.
PK_INLINE __u64 stamp_of_parent(const struct dentry *dentry, const struct pk_entry *entry)
{
    return entry->stamp - pk_stamp_of_name(pk_path_secret(), (__u64)dentry, entry->sequence);
}

// Puts the subject's directory in `known`, and returns whether it is there. It goes by way of that
// directory's parent, which then spares its siblings the walk.
PK_INLINE bool learn_directory(struct pk_work *work, __u64 stamp, struct pk_known_path *known, __u64 key)
{
    struct pk_request *request = &work->request;
    struct dentry *directory = work->subject.entry.parent;
    struct pk_entry *entry = &work->subject.parents_entry;
    entry->stamp = stamp;
    if (!pk_describe_parent(work))
        return walk_directory(work, directory, stamp, known, key);

    __u64 above_stamp = stamp_of_parent(directory, entry);
    __u64 above_key = directory_key(work, above_stamp, entry->parent);
    struct pk_known_path *above = slot_of(work, above_key);
    if (above->key != above_key && !walk_directory(work, entry->parent, above_stamp, above, above_key))
        return false;
    // Each directory's own flag counts there.
    if (!above->key)
        return walk_directory(work, directory, stamp, known, key);
    if (!join(work, above, directory, entry))
        return false;
    request->grandparent = above->hash;
    request->grandparent_length = above->length;
    return keep_directory(work, known, key);
}

// The path of a mount's root, or of the task's, does not go through its parent.
PK_INLINE bool is_root(const struct pk_work *work)
{
    struct vfsmount *mnt = work->mnt;
    __u64 dentry = (__u64)work->dentry;
    return work->dentry == work->subject.entry.parent || work->dentry == BPF_CORE_READ(mnt, mnt_root) ||
           dentry == pk_address(pk_task()->fs->root.dentry);
}

PK_INLINE bool locate_in_directory(struct pk_work *work)
{
    const struct pk_subject *subject = &work->subject;
    __u64 stamp = stamp_of_parent(work->dentry, &subject->entry);
    __u64 key = directory_key(work, stamp, subject->entry.parent);
    struct pk_known_path *directory = slot_of(work, key);
    work->request.grandparent = work->request.grandparent_length = 0;
    if (directory->key != key && (is_root(work) || !learn_directory(work, stamp, directory, key)))
        return false;
    if (!join(work, directory, work->dentry, &subject->entry))
        return false;

    // Whoever opens a directory is about to open what is in it.
    if (directory->key && (subject->mode & S_IFMT) == S_IFDIR) {
        key = directory_key(work, subject->entry.stamp, work->dentry);
        keep_directory(work, slot_of(work, key), key);
    }
    return true;
}

// As pk_walk into the target text, for a dentry that work->subject describes. Also splits and hashes the
// path.
PK_GLOBAL int pk_locate_subject(struct pk_work *work)
{
    if (!work)
        return false;
    struct pk_request *request = &work->request;
    struct pk_subject *subject = &work->subject;
    if (!subject->entry.stamp)
        subject->entry.stamp = pk_climb_for_stamp((__u64)work->mnt, (__u64)work->dentry, 0);
    subject->has_stamped_path = locate_in_directory(work);
    if (subject->has_stamped_path)
        return true;

    bool is_whole = pk_walk(work, PK_TEXT_TARGET);
    subject->has_stamped_path = pk_walk_had_stamp(work, subject->entry.stamp);
    __u32 length = request->span[PK_TEXT_TARGET].length;
    request->parent_length = length > work->walk.name_length ? length - work->walk.name_length : 0;
    pk_hash_target(work, NULL);
    return is_whole;
}

// As pk_walk, for a dentry whose stamp has been taken.
PK_GLOBAL int pk_recall_or_walk(struct pk_work *work, __u32 which, __u64 stamp)
{
    if (!work)
        return false;
    struct pk_request *request = &work->request;
    unsigned long text = which;
    PK_OPAQUE(text);
    text %= PK_TEXT_COUNT;
    __u64 key = pk_key_of(stamp, (__u64)work->mnt, (__u64)work->dentry);
    struct pk_known_path *known = slot_of(work, key);
    if (known->key == key) {
        if (which == PK_TEXT_TARGET)
            request->directory = 0;
        recall(request, text, known);
        return true;
    }
    if (!pk_walk(work, which))
        return false;
    if (pk_walk_had_stamp(work, stamp))
        keep(request, text, known, key);
    return true;
}
