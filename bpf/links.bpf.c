// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Keeps the notes in links.h true.
#include "links.h"

// The file at a dentry is about to get another name, from any process on the host. `slot` is its sandbox's,
// or past the last.
PK_GLOBAL int pk_note_link(__u64 dentry, __u32 slot)
{
    struct dentry *source = (struct dentry *)dentry;
    struct inode *inode = BPF_CORE_READ(source, d_inode);
    const struct pk_sandbox *sandbox = pk_sandbox_at(slot);
    __u64 *links_made = pk_reuse_counter((__u64)inode);
    if (links_made)
        __sync_fetch_and_add(links_made, 1);

    __u64 identity = pk_identity_of(inode), serial = sandbox ? sandbox->serial : 0;
    struct pk_file_notes *bucket = pk_link_notes_of(identity);
    if (!bucket || (serial && pk_made_every_link(identity, serial)))
        return 0;
    pk_drop_notes(bucket, identity, 0);
    if (serial && !pk_has_other_names(source))
        pk_add_note(bucket, pk_file_note(identity, serial));
    return 0;
}

// A dentry is about to be unlinked, or replaced by a rename. d_instantiate drops the note.
PK_GLOBAL int pk_note_unlink(__u64 dentry)
{
    struct dentry *name = (struct dentry *)dentry;
    struct inode *inode = BPF_CORE_READ(name, d_inode);
    if (BPF_CORE_READ(inode, i_nlink) <= 1 || (BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFREG)
        return 0;
    __u8 present = true;
    return bpf_map_update_elem(&own_unlinks, &dentry, &present, BPF_ANY) ? -ENOMEM : 0;
}
