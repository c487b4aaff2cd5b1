// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Going from a dentry up to the task's root, and taking the path's stamp on the way.
//
// A stamp is a sum of keyed hashes: one for each name, of its dentry's address and sequence count, and one
// for each mount, of where it is attached. Whatever moves a dentry raises that count, be it a rename, an
// exchange or a network file system's discovery. A dentry that has not moved keeps its parent alive, so no
// address further up can have been reused. Hence a live dentry whose stamp is unchanged has the same path,
// whatever has happened elsewhere. The counts only rise, so that holds in whichever order they are read.
#pragma once

#include "compat/arch.h"
#include "compat/verifier.h"
#include "shared/dice.h"

#define PK_REUSE_SLOTS (1 << 15)
#define PK_MAX_CLIMB_STEPS PK_TEXT_BYTES

// Counts how often a dentry at an address has been given an inode, or an inode at an address another link.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PK_REUSE_SLOTS);
    __type(key, __u32);
    __type(value, __u64);
} own_reuses PK_MAP;

enum pk_step {
    PK_REACHED_ROOT,
    PK_UNREACHABLE,
    PK_BEING_RENAMED,
    // After these two, the climb goes on.
    PK_PASSED_NAME,
    PK_PASSED_MOUNT,
};

struct pk_climb {
    struct dentry *dentry;
    struct mount *mount;
    struct dentry *mount_root;
    // The same three for the task's root.
    struct dentry *root_dentry;
    struct mount *root_mount;
    struct dentry *root_mount_root;
    __u64 stamp;
    __u32 step;
    __u32 sequence; // Of the dentry that was passed last.
    // The start of the dentry or mount that was passed last. Without casts, each read costs a hundred
    // instructions.
    __u64 copy[6];
};

PK_INLINE bool pk_copy_start(struct pk_climb *climb, const void *object)
{
    return pk_can_cast() || bpf_probe_read_kernel(climb->copy, sizeof climb->copy, object) == 0;
}

// From the climb's copy, unless it needs none or this kernel keeps the field further on.
#define PK_COPIED_FIELD(climb, type, object, field)                                                          \
    (!pk_can_cast() && bpf_core_field_offset(type, field) + sizeof(void *) <= sizeof(climb)->copy            \
         ? *(__typeof__((object)->field) *)((char *)(climb)->copy + bpf_core_field_offset(type, field))      \
         : PK_READ(type, object, field))

PK_INLINE __u64 *pk_reuse_counter(__u64 address)
{
    __u32 slot = (address >> 6) % PK_REUSE_SLOTS;
    return bpf_map_lookup_elem(&own_reuses, &slot);
}

PK_INLINE __u64 pk_reuses_of(__u64 address)
{
    const __u64 *counter = pk_reuse_counter(address);
    return counter ? *counter : 0;
}

PK_INLINE __u64 pk_cache_secret(__u32 which)
{
    const __u64 *secret = bpf_map_lookup_elem(&cache_secrets, &which);
    return secret ? *secret : 0;
}

PK_INLINE __u64 pk_path_secret(void)
{
    return pk_cache_secret(PK_PATHS_SECRET);
}

// What one name adds to a stamp.
PK_INLINE __u64 pk_stamp_of_name(__u64 secret, __u64 dentry, __u64 sequence)
{
    return pk_mix((dentry + (sequence << 32)) ^ secret);
}

// Nothing beneath a mount keeps its mountpoint alive, so that one's reuses count too.
PK_INLINE __u64 pk_stamp_of_mount(__u64 mount, __u64 mountpoint)
{
    return pk_mix(pk_stamp_of_name(pk_path_secret(), mountpoint, pk_reuses_of(mountpoint)) ^ mount);
}

// If the read fails, the climb meets no mount's root, and so ends as unreachable.
PK_INLINE struct dentry *pk_root_of_mount(const struct pk_climb *climb, struct mount *mount)
{
    return mount == climb->root_mount ? climb->root_mount_root : PK_READ(struct mount, mount, mnt.mnt_root);
}

// `mount_root` is NULL unless the caller knows it.
PK_INLINE void pk_begin_climb(struct pk_climb *climb, struct vfsmount *mnt, struct dentry *dentry,
                              struct dentry *mount_root)
{
    const struct fs_struct *fs = bpf_get_current_task_btf()->fs;
    const struct vfsmount *root = fs->root.mnt;
    climb->root_dentry = (struct dentry *)pk_address(fs->root.dentry);
    climb->root_mount = PK_CONTAINER_OF(pk_address(root), struct mount, mnt);
    climb->root_mount_root = (struct dentry *)pk_address(root->mnt_root);
    climb->dentry = dentry;
    climb->mount = PK_CONTAINER_OF(mnt, struct mount, mnt);
    climb->mount_root = mount_root ? mount_root : pk_root_of_mount(climb, climb->mount);
    climb->stamp = 0;
    climb->step = PK_UNREACHABLE;
}

PK_INLINE enum pk_step pk_pass_mount(struct pk_climb *climb)
{
    struct mount *mount = climb->mount;
    if (!pk_copy_start(climb, mount))
        return PK_UNREACHABLE;
    climb->mount = PK_COPIED_FIELD(climb, struct mount, mount, mnt_parent);
    climb->dentry = PK_COPIED_FIELD(climb, struct mount, mount, mnt_mountpoint);
    climb->mount_root = pk_root_of_mount(climb, climb->mount);
    climb->stamp += pk_stamp_of_mount((__u64)mount, (__u64)climb->dentry);
    return climb->mount == mount ? PK_UNREACHABLE : PK_PASSED_MOUNT;
}

PK_INLINE enum pk_step pk_pass_name(struct pk_climb *climb)
{
    struct dentry *dentry = climb->dentry;
    // The sequence count is read before what it guards. The copy goes a word at a time and in order,
    // which is enough where the processor keeps to that order.
    bool is_in_copy = PK_READS_ARE_ORDERED && !pk_can_cast();
    __u32 sequence = is_in_copy ? 0 : PK_READ(struct dentry, dentry, d_seq.seqcount.sequence);
    pk_read_barrier();
    if (!pk_copy_start(climb, dentry))
        return PK_UNREACHABLE;
    if (is_in_copy)
        sequence = PK_COPIED_FIELD(climb, struct dentry, dentry, d_seq.seqcount.sequence);
    climb->sequence = sequence;
    climb->stamp += pk_stamp_of_name(pk_path_secret(), (__u64)dentry, sequence);
    climb->dentry = PK_COPIED_FIELD(climb, struct dentry, dentry, d_parent);
    return sequence & 1 ? PK_BEING_RENAMED : PK_PASSED_NAME;
}

PK_INLINE bool pk_is_at_root(const struct pk_climb *climb)
{
    return climb->dentry == climb->root_dentry && climb->mount == climb->root_mount;
}

// Takes one step, and returns what it passed. A dentry that is its own parent has its name passed, and leaves
// the climb unreachable.
PK_INLINE enum pk_step pk_climb(struct pk_climb *climb)
{
    struct dentry *dentry = climb->dentry;
    enum pk_step step = PK_REACHED_ROOT;
    if (!pk_is_at_root(climb))
        step = dentry == climb->mount_root ? pk_pass_mount(climb) : pk_pass_name(climb);
    climb->step = step;
    if (step == PK_PASSED_NAME && climb->dentry == dentry)
        climb->step = PK_UNREACHABLE;
    else if (step == PK_PASSED_NAME && pk_is_at_root(climb))
        climb->step = PK_REACHED_ROOT;
    return step;
}

PK_INLINE bool pk_climb_is_over(const struct pk_climb *climb)
{
    return climb->step < PK_PASSED_NAME;
}

// A path that ends short of the root has another stamp than it has for a task whose root is there.
PK_INLINE __u64 pk_final_stamp(const struct pk_climb *climb)
{
    return climb->stamp + climb->step;
}
