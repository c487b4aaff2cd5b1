// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Self-protection for files: those that steer the kernel or bypass its file checks. No policy opens these.
#pragma once

#include <linux/magic.h>
#include <linux/major.h>

#include "shared/match.h"

#define PK_MQUEUE_MAGIC 0x19800202
#define PK_CONFIGFS_MAGIC 0x62656570
#define PK_FUSECTL_MAGIC 0x65735543
#define PK_NFSD_MAGIC 0x6e667364
#define PK_RPC_PIPEFS_MAGIC 0x67596969
#define PK_WATCHDOG_MINOR 130
#define PK_NVRAM_MINOR 144
#define PK_UINPUT_MINOR 223
#define PK_SNAPSHOT_MINOR 231
#define PK_UHID_MINOR 239

// The one entry of a process's own /proc/PID that changes others: it renices its whole session.
#define PK_SESSION_NICE_FILE "autogroup"

#define PK_FILE_TYPE 0170000
#define PK_BLOCK_DEVICE 0060000
#define PK_CHARACTER_DEVICE 0020000
#define PK_SETUID 04000
#define PK_SETGID 02000
#define PK_GROUP_EXECUTE 00010

// Whether a regular file with this mode runs as its owner or group. Root's writes do not clear the bits, nor
// do anyone's through a mapping.
PK_INLINE bool pk_lends_identity(__u32 mode)
{
    return (mode & PK_SETUID) || ((mode & PK_SETGID) && (mode & PK_GROUP_EXECUTE));
}

// Writes here are refused, but for a sandbox's own /proc/PID.
PK_INLINE bool pk_is_control_filesystem(unsigned long magic)
{
    switch (magic) {
    case PROC_SUPER_MAGIC:
    case SYSFS_MAGIC:
    case CGROUP_SUPER_MAGIC:
    case CGROUP2_SUPER_MAGIC:
    case BPF_FS_MAGIC:
    case DEBUGFS_MAGIC:
    case TRACEFS_MAGIC:
    case SECURITYFS_MAGIC:
    case SELINUX_MAGIC:
    case EFIVARFS_MAGIC:
    case PSTOREFS_MAGIC:
    case BINFMTFS_MAGIC:
    case RDTGROUP_SUPER_MAGIC:
    case PK_CONFIGFS_MAGIC:
    case PK_FUSECTL_MAGIC:
    case SMACK_MAGIC:
    case AAFS_MAGIC:
    case XENFS_SUPER_MAGIC:
    case PK_NFSD_MAGIC:
    case PK_RPC_PIPEFS_MAGIC:
        return true;
    default:
        return false;
    }
}

// Character devices that reach memory, disks or the reset line, or a terminal, screen or keyboard that
// someone else uses.
PK_INLINE bool pk_is_raw_device(__u32 major, __u32 minor)
{
    switch (major) {
    case MEM_MAJOR: // mem, kmem, port and kmsg
        return minor == 1 || minor == 2 || minor == 4 || minor == 11;
    case TTYAUX_MAJOR: // console
        return minor == 1;
    case MISC_MAJOR:
        return minor == PK_WATCHDOG_MINOR || minor == PK_NVRAM_MINOR || minor == PK_UINPUT_MINOR ||
               minor == PK_SNAPSHOT_MINOR || minor == PK_UHID_MINOR;
    case TTY_MAJOR:
    case VCS_MAJOR:
    case INPUT_MAJOR:
    case FB_MAJOR:
    case MTD_CHAR_MAJOR:
    case SCSI_TAPE_MAJOR:
    case SCSI_GENERIC_MAJOR:
    case RAW_MAJOR:
    case MSR_MAJOR:
        return true;
    default:
        return false;
    }
}

// Whose process an entry of /proc describes, or who made a pseudo-terminal.
enum pk_file_owner {
    PK_OWNED_BY_NOBODY,
    PK_OWNED_BY_SANDBOX,
    PK_OWNED_BY_OUTSIDER,
};

// What the caller knows of a file, apart from its path.
struct pk_file_facts {
    unsigned long magic; // Of its file system.
    __u32 mode;          // 0 for a file that is yet to be made.
    __u32 major, minor;
    enum pk_file_owner owner;
    bool is_session_nice_file;
};

// What an edit of a file would do beyond its path.
struct pk_edit_facts {
    bool lends_identity;
    bool has_unwritable_name;
};

PK_INLINE bool pk_is_protected(const struct pk_file_facts *file, bool writing)
{
    if (file->owner == PK_OWNED_BY_OUTSIDER || file->magic == PK_MQUEUE_MAGIC)
        return true;
    if (file->magic == PROC_SUPER_MAGIC && file->owner == PK_OWNED_BY_SANDBOX)
        return writing && file->is_session_nice_file;
    if (writing && pk_is_control_filesystem(file->magic))
        return true;
    __u32 type = file->mode & PK_FILE_TYPE;
    return type == PK_CHARACTER_DEVICE ? pk_is_raw_device(file->major, file->minor) : type == PK_BLOCK_DEVICE;
}

// Replaces the verdict on a protected file's path, unless that is a tripwire. Returns request->error.
PK_INLINE int pk_deny_protected(struct pk_request *request)
{
    if (request->event.class == PK_TRIPWIRE)
        return (int)request->error;
    request->broken = false;
    request->event.flags = 0;
    // Tools such as ps try every process; the baseline lists the entries that they expect to fail.
    if (request->event.op == PK_OP_READ && pk_marked_rule(request, PK_PATH_QUIET))
        request->event.flags |= PK_EVENT_QUIET;
    return pk_conclude(request, PK_PRIVILEGE_DENIED, PK_RULE_SELF_PROTECTION);
}

// Follows the verdict on the path. No policy lifts these two, and neither does audit mode.
PK_INLINE int pk_judge_edit(struct pk_request *request, struct pk_edit_facts edit)
{
    if (request->error || !(edit.lends_identity || edit.has_unwritable_name))
        return (int)request->error;
    request->event.flags = 0;
    return edit.lends_identity ? pk_conclude(request, PK_PRIVILEGE_DENIED, PK_RULE_SETUID)
                               : pk_conclude(request, PK_SCOPE_ESCAPE, PK_RULE_HARD_LINK);
}
