// A dry run's copy-on-write mounts.
//
// overlayfs does everything with the rights that it was mounted with, and cannot use its own work directory
// without CAP_DAC_OVERRIDE. The user can write the upper directory, and could put an open directory there
// over a closed one below, to look inside it. So the lower directory is first put behind a read-only overlay
// that has only the user's rights. Copying up could also add a file to any directory above, so those are
// the user's own.
//
// A redirect, which renaming a directory leaves, can name any lower path, and the user can move it about. It
// is looked up through that same read-only overlay, so it leads only where the user could go.
#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "control/layer_marks.h"
#include "host/mount_table.h"
#include "launch/helper/helper.h"
#include "shared/kernel_files.h"

// With these, a layer holds whole files, whoever mounts it and however the kernel was built.
#define WHOLE_FILES "index=off,metacopy=off,xino=off"
#define OPTIONS "userxattr," WHOLE_FILES
// Without redirects, renaming a lower directory fails with EXDEV. The kernel refuses them with userxattr.
#define RENAMING_OPTIONS "redirect_dir=on," WHOLE_FILES

struct parts {
    const char *path;
    int lower, base, base_work, upper, work;
    unsigned long flags;
};

// Returns a descriptor of what is then uppermost at the path.
static int mount_on(const struct parts *parts, const char *type, unsigned long flags, const char *options,
                    uint64_t rights)
{
    AUTO_CLOSE int target = mounts_open_target(parts->path);
    TRY(target);
    AUTO_FREE char *held = format_string("%d", target);
    if (WITH_RIGHTS(rights, mount(PK_MOUNT_NAME, held, type, parts->flags | flags, options)) < 0)
        return fail(
            errno,
            "cannot mount an overlay on %s (%s); the kernel needs overlayfs, ~/" STATE_DIRECTORY_IN_HOME
            " has to be on a local disk, and `dmesg` may say more",
            parts->path, strerror(errno));
    return mounts_open_target(parts->path);
}

static bool is_own(int directory)
{
    struct stat status;
    return fstat(directory, &status) == 0 && status.st_uid == getuid();
}

// The kernel's own files tell more to a reader with CAP_SYS_ADMIN.
static bool holds_plain_files(int directory)
{
    struct statfs status;
    return directory < 0 ||
           (fstatfs(directory, &status) == 0 && !pk_is_control_filesystem((unsigned long)status.f_type));
}

// An overlay shows one file system, and so whatever the mounts on it hide. A copy of them all, mounted out
// of any path's reach, tells whether there are any, and no rename can fool that.
static int check_hides_nothing(const struct parts *parts, int directory)
{
    if (directory < 0)
        return 0;
    AUTO_CLOSE int root = mounts_open_target("/");
    AUTO_CLOSE int copy = WITH_RIGHTS(
        RIGHT(SYS_ADMIN),
        open_tree(directory, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE));
    if (copy < 0 || mounts_attach(copy, root) < 0)
        return fail_errno("cannot examine the mounts in %s", parts->path);
    AUTO_MOUNT_TABLE mount_table mounts = {0};
    TRY(mount_table_read("../mountinfo", &mounts));
    uint64_t id = mount_id_of(copy, "");
    bool is_listed = false;
    vector_each(each, &mounts) {
        is_listed |= each->id == id;
        if (each->parent == id)
            return fail(EPERM, "only root can cover %s, because something is mounted in it", parts->path);
    }
    AUTO_FREE char *held = format_string("%d", copy);
    return !is_listed || WITH_RIGHTS(RIGHT(SYS_ADMIN), umount2(held, MNT_DETACH)) < 0
               ? fail(EPERM, "cannot examine the mounts in %s", parts->path)
               : 0;
}

static int check_parts(const struct parts *parts)
{
    if (!is_own(parts->upper) || !is_own(parts->work))
        return fail(EPERM, "the layer for %s has to be in directories of your own", parts->path);
    const int shown[] = {parts->lower, parts->base, parts->upper};
    for (size_t index = 0; index < ARRAY_LENGTH(shown); index++) {
        if (!holds_plain_files(shown[index]))
            return fail(EPERM, "cannot cover %s with the kernel's own files", parts->path);
        if (authority == BY_SETUID)
            TRY(check_hides_nothing(parts, shown[index]));
    }
    return 0;
}

// Returns a descriptor of a read-only overlay that shows the base, if there is one, over the lower directory.
static int merge_lower(const struct parts *parts, uint64_t rights)
{
    // There have to be two layers, so an empty one stands in.
    AUTO_CLOSE int empty = parts->base < 0 ? mount_on(parts, "tmpfs", MS_RDONLY, NULL, rights) : -1;
    TRY(parts->base < 0 ? empty : 0);
    // An upper directory may lie within a lower one, as another lower one may not. With a work directory
    // that it cannot write, the overlay settles for being read-only.
    AUTO_FREE char *options =
        parts->base_work < 0
            ? format_string(OPTIONS ",lowerdir=%d:%d", parts->base < 0 ? empty : parts->base, parts->lower)
            : format_string(OPTIONS ",lowerdir=%d,upperdir=%d,workdir=%d", parts->lower, parts->base,
                            parts->base_work);
    return mount_on(parts, "overlay", MS_RDONLY, options, rights);
}

// Removing one that nothing sets changes nothing, and fails another way where they are out of reach, as in a
// user namespace.
static bool can_set_trusted_attributes(int directory)
{
    AUTO_FREE char *held = format_string("%d", directory);
    return WITH_RIGHTS(RIGHT(SYS_ADMIN), removexattr(held, "trusted.picket.absent")) < 0 && errno == ENODATA;
}

int step_overlay(char **operands)
{
    struct parts parts = {.path = operands[0]};
    int *directories[] = {&parts.lower, &parts.base, &parts.base_work, &parts.upper, &parts.work};
    for (size_t index = 0; index < ARRAY_LENGTH(directories); index++)
        *directories[index] = slot_get(operands[1 + index], SLOT_DIRECTORY);
    struct statvfs status;
    if (fstatvfs(parts.lower, &status) < 0)
        return fail_errno("cannot examine %s", parts.path);
    parts.flags = MS_NOSUID | MS_NODEV | (status.f_flag & ST_NOEXEC ? MS_NOEXEC : 0);
    bool is_guarded = authority == BY_SETUID || (authority == FOR_ROOT && !mount_is_stacked(parts.lower));
    if (is_guarded)
        TRY(check_parts(&parts));

    const uint64_t rights = RIGHT(SYS_ADMIN) | RIGHT(DAC_OVERRIDE);
    bool merges = is_guarded || parts.base >= 0;
    AUTO_CLOSE int merged = merges ? merge_lower(&parts, is_guarded ? RIGHT(SYS_ADMIN) : rights) : -1;
    TRY(merges ? merged : 0);
    bool renames = can_set_trusted_attributes(parts.upper);
    if (renames && mkdirat(parts.work, TRUSTED_MARKS_FLAG, 0700) < 0 && errno != EEXIST)
        return fail_errno("cannot write the layer for %s", parts.path);
    // Nothing is synced, since a change set has the hashes to tell what a crash has damaged.
    AUTO_FREE char *options =
        format_string("%s,volatile,lowerdir=%d,upperdir=%d,workdir=%d", renames ? RENAMING_OPTIONS : OPTIONS,
                      merges ? merged : parts.lower, parts.upper, parts.work);
    AUTO_CLOSE int top = mount_on(&parts, "overlay", 0, options, rights);
    TRY(top);
    return fstatvfs(top, &status) < 0 || (status.f_flag & ST_RDONLY)
               ? fail(EROFS,
                      "cannot write the layer for %s; ~/" STATE_DIRECTORY_IN_HOME
                      " has to be on a local disk, and `dmesg` may say more",
                      parts.path)
               : 0;
}
