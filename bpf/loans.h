// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The files whose own pages a sandbox has been lent, by a mapping or a splice. A pipe or a socket can keep
// those for ever, and they show what is later written there. So such a file cannot take a secret's name.
#pragma once

#include "hook.h"

// When this goes with the inode, so do the file's pages, and any that are lent are nobody's.
struct {
    __uint(type, BPF_MAP_TYPE_INODE_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u64);
} loans PK_MAP;

// A Bloom filter of the inodes for which there was no memory, since a program dies of a failed mapping.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} loans_overflow PK_MAP;

PK_INLINE __u64 *pk_loans_overflow(void)
{
    return bpf_map_lookup_elem(&loans_overflow, &(__u32){0});
}

PK_INLINE __u64 pk_loan_bit(struct inode *inode)
{
    return 1ULL << pk_stir(pk_address(inode), 0) % 64;
}

PK_INLINE __u64 *pk_loan_of(struct inode *inode, __u64 flags)
{
    return bpf_inode_storage_get(&loans, inode, NULL, flags);
}

// Is a barrier too.
PK_INLINE void pk_note_loan(struct inode *inode)
{
    // Of two that make it at once, one is given NULL.
    __u64 *word = pk_loan_of(inode, BPF_LOCAL_STORAGE_GET_F_CREATE);
    word = word ? word : pk_loan_of(inode, 0);
    word = word ? word : pk_loans_overflow();
    if (word)
        __sync_fetch_and_or(word, pk_loan_bit(inode));
    pk_read_barrier();
}

// A mapping from before `attach` has no note.
PK_INLINE bool pk_may_be_lent(struct inode *inode)
{
    const __u64 *overflow = pk_loans_overflow();
    struct rb_node *mappings;
    return pk_loan_of(inode, 0) || !overflow || (*overflow & pk_loan_bit(inode)) ||
           BPF_CORE_READ_INTO(&mappings, inode, i_mapping, i_mmap.rb_root.rb_node) < 0 || mappings;
}
