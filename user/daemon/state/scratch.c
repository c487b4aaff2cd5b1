#include "daemon/state/scratch.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "host/mount_table.h"
#include "policy/context.h"

static int open_as_seen(pid_t pid, const char *directory)
{
    AUTO_FREE char *path = format_string("/proc/%d/root", pid);
    AUTO_CLOSE int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return open_resolving(root, directory, O_PATH | O_DIRECTORY, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
}

static int read_mounts(pid_t pid, mount_table *mounts)
{
    AUTO_FREE char *path = format_string("/proc/%d/mountinfo", pid);
    return mount_table_read(path, mounts);
}

static const struct mount_entry *find_scratch(const mount_table *mounts, pid_t process, const char *directory)
{
    AUTO_CLOSE int opened = open_as_seen(process, directory);
    uint64_t id = opened < 0 ? 0 : mount_id_of(opened, "");
    vector_each(mount, mounts)
        if (mount->id == id && text_equal(mount->point, directory) && text_equal(mount->type, "tmpfs") &&
            text_equal(mount->source, PK_MOUNT_NAME))
            return mount;
    return NULL;
}

// The rules treat a kept path as the host's. The cache is the one thing of the host's that they do not.
static bool is_declared(const struct context *context, const struct mount_entry *mount, dev_t scratch)
{
    if (mount->device == scratch || !context_hides(context, mount->point))
        return true;
    AUTO_FREE char *cache = context_cache_name(context);
    bool is_layer =
        context->is_dry_run && text_equal(mount->type, "overlay") && text_equal(mount->source, PK_MOUNT_NAME);
    return text_equal(path_name(mount->point), CACHE_IN_SCRATCH) &&
           (is_layer || text_equal(path_name(mount->root), cache));
}

static int check_unshared(dev_t scratch, pid_t outsider)
{
    AUTO_MOUNT_TABLE mount_table mounts = {0};
    TRY(read_mounts(outsider, &mounts));
    vector_each(mount, &mounts)
        if (mount->device == scratch)
            return fail(EPERM, "the sandbox's scratch space is not private: it is also mounted at %s",
                        mount->point);
    return 0;
}

// Then it sees the same mounts, as no mount is in two namespaces.
static bool shares_our_root(pid_t pid)
{
    AUTO_FREE char *path = format_string("/proc/%d/root", pid);
    struct statx ours, theirs;
    return statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) == 0 &&
           statx(AT_FDCWD, path, 0, STATX_INO | STATX_MNT_ID, &theirs) == 0 &&
           ours.stx_mnt_id == theirs.stx_mnt_id && ours.stx_ino == theirs.stx_ino;
}

int scratch_verify(const struct saved *saved, pid_t process, pid_t launcher)
{
    AUTO_CONTEXT struct context context = {0};
    TRY(context_from_json(saved->context, &context));
    if (!context.scratch.count)
        return 0;
    AUTO_MOUNT_TABLE mount_table mounts = {0};
    TRY(read_mounts(process, &mounts));
    dev_t device = 0;
    vector_each(directory, &context.scratch) {
        const struct mount_entry *scratch = find_scratch(&mounts, process, *directory);
        if (!scratch || (device && scratch->device != device))
            return fail(EPERM, "the sandbox's %.200s is not private scratch space", *directory);
        device = scratch->device;
        vector_each(mount, &mounts)
            if (mount->parent == scratch->id && !is_declared(&context, mount, device))
                return fail(EPERM, "the sandbox's scratch space is not private: %.200s is the host's",
                            mount->point);
    }
    TRY(check_unshared(device, getpid()));
    return shares_our_root(launcher) ? 0 : check_unshared(device, launcher);
}

int scratch_open(const struct saved *saved, pid_t process)
{
    AUTO_STRINGS strings directories = {0};
    json_raw_strings(saved->context, "scratch", &directories);
    AUTO_CLOSE int scratch = directories.count ? open_as_seen(process, directories.items[0]) : -1;
    struct statfs filesystem;
    return scratch >= 0 && fstatfs(scratch, &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC
               ? take_descriptor(&scratch)
               : -1;
}

int scratch_resize(int scratch, uint64_t bytes)
{
    AUTO_FREE char *size = format_string("%" PRIu64, bytes);
    AUTO_CLOSE int filesystem = fspick(scratch, "", FSPICK_EMPTY_PATH | FSPICK_CLOEXEC);
    if (filesystem < 0 || fsconfig(filesystem, FSCONFIG_SET_STRING, "size", size, 0) < 0)
        return fail_errno("cannot set the size of scratch space");
    return fsconfig(filesystem, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) < 0
               ? fail(ENOSPC, "scratch space already holds more than that")
               : 0;
}

uint64_t scratch_bytes_used(int scratch)
{
    struct statfs filesystem;
    return scratch >= 0 && fstatfs(scratch, &filesystem) == 0
               ? (filesystem.f_blocks - filesystem.f_bfree) * (uint64_t)filesystem.f_bsize
               : 0;
}

bool scratch_is_full(int scratch)
{
    struct statfs filesystem;
    return scratch >= 0 && fstatfs(scratch, &filesystem) == 0 &&
           (!filesystem.f_bavail || !filesystem.f_ffree);
}
