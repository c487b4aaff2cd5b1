// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Turns a dentry into a path. bpf_d_path cannot: 6.1 refuses it in most file hooks.
#include "compat/files.h"
#include "hook.h"
#include "shared/naming.h"

#define MAX_ATTEMPTS 256

static long stamp_step(__u32 index, void *context)
{
    struct pk_climb *climb = context;
    pk_climb(climb);
    return pk_climb_is_over(climb);
}

// The stamp of a path. It needs no working memory. `mount_root` may be 0.
PK_GLOBAL __u64 pk_climb_for_stamp(__u64 mnt, __u64 dentry, __u64 mount_root)
{
    struct pk_climb climb;
    pk_begin_climb(&climb, (struct vfsmount *)mnt, (struct dentry *)dentry, (struct dentry *)mount_root);
    bpf_loop(PK_MAX_CLIMB_STEPS, stamp_step, &climb, 0);
    return pk_final_stamp(&climb);
}

PK_GLOBAL __u32 pk_sequence_of(__u64 address)
{
    struct dentry *dentry = (struct dentry *)address;
    return PK_READ(struct dentry, dentry, d_seq.seqcount.sequence);
}

// Fills in the subject's parents_entry, but for its stamp. Returns false if that directory's path does not go
// through its own parent.
PK_GLOBAL int pk_describe_parent(struct pk_work *work)
{
    if (!work)
        return false;
    struct pk_climb *climb = &work->walk.climb;
    struct dentry *dentry = work->subject.entry.parent;
    pk_begin_climb(climb, work->mnt, dentry, NULL);
    if (pk_climb(climb) != PK_PASSED_NAME || climb->dentry == dentry)
        return false;
    struct pk_entry *entry = &work->subject.parents_entry;
    entry->parent = climb->dentry;
    entry->name = (const char *)PK_COPIED_FIELD(climb, struct dentry, dentry, d_name.name);
    entry->name_length = PK_COPIED_FIELD(climb, struct dentry, dentry, d_name.len);
    entry->sequence = climb->sequence;
    return true;
}

// For the mount that the walk has just entered.
PK_INLINE void note_filesystem(struct pk_walk *walk)
{
    struct mount *mount = walk->climb.mount;
    struct super_block *filesystem = BPF_CORE_READ(mount, mnt.mnt_sb);
    unsigned long magic = BPF_CORE_READ(filesystem, s_magic);
    walk->mount_naming = pk_naming_of_filesystem(magic);
    // An overlay, such as a dry run's, looks names up in the directory that it covers.
    if (walk->is_overlay)
        walk->naming = pk_looser_naming(walk->naming, walk->mount_naming);
    walk->is_overlay = magic == OVERLAYFS_SUPER_MAGIC;
    walk->can_casefold = pk_can_casefold(filesystem);
}

// For the directory that the walk has just stepped up to.
PK_INLINE void note_naming(struct pk_walk *walk)
{
    struct dentry *directory = walk->climb.dentry;
    walk->naming = pk_looser_naming(walk->naming, walk->mount_naming);
    if (!walk->can_casefold)
        return;
    walk->naming_can_change = true;
    if (BPF_CORE_READ(directory, d_inode, i_flags) & S_CASEFOLD)
        walk->naming = pk_looser_naming(walk->naming, PK_NAMING_CASELESS);
}

// For the dentry that the walk has just passed.
PK_INLINE bool prepend_name(struct pk_work *work, struct dentry *dentry)
{
    struct pk_walk *walk = &work->walk;
    unsigned long length = PK_COPIED_FIELD(&walk->climb, struct dentry, dentry, d_name.len);
    if (length > PK_NAME_MAX || length + 2 > walk->position)
        return false;
    if (walk->position == PK_TEXT_BYTES)
        walk->name_length = length;
    walk->position -= length + 1;

    unsigned long offset = walk->text * PK_TEXT_BYTES + walk->position;
    PK_OPAQUE(offset);
    PK_OPAQUE(length);
    char *name = work->request.text + (offset & (PK_KEY_OFFSET - 1));
    name[0] = '/';
    const unsigned char *bytes = PK_COPIED_FIELD(&walk->climb, struct dentry, dentry, d_name.name);
    return bpf_probe_read_kernel(name + 1, length & PK_NAME_MAX, bytes) == 0;
}

static long walk_step(__u32 index, void *context)
{
    struct pk_work *work = *(struct pk_work **)context;
    struct pk_walk *walk = &work->walk;
    struct dentry *dentry = walk->climb.dentry;
    enum pk_step step = pk_climb(&walk->climb);
    if (step == PK_PASSED_MOUNT)
        note_filesystem(walk);
    if (step == PK_PASSED_NAME) {
        walk->is_cut |= !prepend_name(work, dentry);
        note_naming(walk);
    }
    return pk_climb_is_over(&walk->climb) || walk->is_cut;
}

static long confirm_step(__u32 index, void *context)
{
    struct pk_climb *climb = &(*(struct pk_work **)context)->walk.climb;
    pk_climb(climb);
    return pk_climb_is_over(climb);
}

// No lock can be taken here, so a rename could splice two paths into one that never existed. So a second
// climb has to end with the same stamp. Returns whether another attempt would be of no use.
PK_GLOBAL int pk_try_walk(struct pk_work *work)
{
    if (!work)
        return true;
    struct pk_walk *walk = &work->walk;
    struct pk_work *context = work;
    pk_begin_climb(&walk->climb, work->mnt, work->dentry, NULL);
    walk->naming = walk->naming_can_change = walk->is_overlay = 0;
    walk->name_length = walk->is_cut = walk->is_confirmed = 0;
    walk->position = PK_TEXT_BYTES;
    note_filesystem(walk);
    if (walk->is_of_directory)
        note_naming(walk);
    bpf_loop(PK_MAX_CLIMB_STEPS, walk_step, &context, 0);
    if (walk->is_cut)
        return true;

    __u64 stamp = pk_final_stamp(&walk->climb);
    pk_read_barrier();
    pk_begin_climb(&walk->climb, work->mnt, work->dentry, NULL);
    bpf_loop(PK_MAX_CLIMB_STEPS, confirm_step, &context, 0);
    walk->is_confirmed = pk_final_stamp(&walk->climb) == stamp && walk->climb.step != PK_BEING_RENAMED;
    return (int)walk->is_confirmed;
}

static long try_walk(__u32 attempt, void *context)
{
    return pk_try_walk(*(struct pk_work **)context) != 0;
}

// Writes the path of work->dentry under work->mnt into a text, and returns whether it is whole.
// If it is not, the text holds the part that was found, with no leading slash.
PK_GLOBAL int pk_walk(struct pk_work *work, __u32 which)
{
    if (!work)
        return false;
    struct pk_walk *walk = &work->walk;
    if (which == PK_TEXT_TARGET)
        work->request.directory = 0;
    walk->text = which;
    struct pk_work *context = work;
    bpf_loop(MAX_ATTEMPTS, try_walk, &context, 0);

    unsigned long text = which;
    PK_OPAQUE(text);
    text %= PK_TEXT_COUNT;
    bool whole = walk->is_confirmed && walk->climb.step == PK_REACHED_ROOT;
    __u32 start = walk->position;
    if (whole && start == PK_TEXT_BYTES)
        PK_TEXT_AT(&work->request, text)[--start] = '/';
    else if (!whole && start < PK_TEXT_BYTES)
        start++;
    work->request.span[text] = (struct pk_span){start, PK_TEXT_BYTES - start};
    work->request.naming[text] = walk->naming;
    return whole;
}
