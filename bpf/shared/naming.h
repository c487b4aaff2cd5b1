// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Which other names a file system takes for a file's own. A dentry keeps the name that it was looked up by.
#pragma once

#include <linux/magic.h>

#include "shared/platform.h"

#define PK_NTFS_MAGIC 0x5346544e
#define PK_NTFS3_MAGIC 0x7366746e
#define PK_HFS_MAGIC 0x4244
#define PK_HFSPLUS_MAGIC 0x482b
#define PK_VBOXSF_MAGIC 0x786f4256

// Each takes all that the one before it does. Events hold these numbers.
enum pk_naming {
    PK_NAMING_EXACT,
    PK_NAMING_CASELESS, // Any case, and with dots or spaces at the end.
    PK_NAMING_DOS,      // Also a short name, such as ENV~1 for .env.
};

PK_INLINE enum pk_naming pk_naming_of_filesystem(unsigned long magic)
{
    switch (magic) {
    case EXFAT_SUPER_MAGIC:
    case PK_HFS_MAGIC:
    case PK_HFSPLUS_MAGIC:
    case ISOFS_SUPER_MAGIC:
    case AFFS_SUPER_MAGIC:
        return PK_NAMING_CASELESS;
    case MSDOS_SUPER_MAGIC:
    case PK_NTFS_MAGIC:
    case PK_NTFS3_MAGIC:
    // A server decides for the rest, and the kernel is not told. They bring Windows' and macOS's disks into
    // Linux.
    case CIFS_SUPER_MAGIC:
    case SMB2_SUPER_MAGIC:
    case V9FS_MAGIC:
    case FUSE_SUPER_MAGIC:
    case PK_VBOXSF_MAGIC:
        return PK_NAMING_DOS;
    default:
        return PK_NAMING_EXACT;
    }
}

PK_INLINE __u32 pk_looser_naming(__u32 one, __u32 other)
{
    return one > other ? one : other;
}

// A server can change its files with no open on this host.
PK_INLINE bool pk_is_on_server(unsigned long magic)
{
    return magic == NFS_SUPER_MAGIC || magic == CEPH_SUPER_MAGIC || magic == CIFS_SUPER_MAGIC ||
           magic == SMB2_SUPER_MAGIC || magic == V9FS_MAGIC || magic == FUSE_SUPER_MAGIC ||
           magic == PK_VBOXSF_MAGIC;
}
