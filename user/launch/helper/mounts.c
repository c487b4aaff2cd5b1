#include <linux/capability.h>
#include <linux/openat2.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/files.h"
#include "launch/helper/helper.h"
#include "shared/kernel_files.h"

#define MAX_SCRATCH_DIRECTORIES 1000
#define MAX_COPIES 1000

static unsigned long type_of(int descriptor)
{
    struct statfs filesystem;
    return fstatfs(descriptor, &filesystem) < 0 ? 0 : (unsigned long)filesystem.f_type;
}

int mounts_begin(void)
{
    if (WITH_RIGHTS(RIGHT(SYS_ADMIN), mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL)) < 0)
        return fail_errno("cannot keep the sandbox's mounts from the host's");
    // Entered before any step could cover it, as the kernel finds an overlay's layers through it.
    AUTO_CLOSE int descriptors = open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return type_of(descriptors) != PROC_SUPER_MAGIC || fchdir(descriptors) < 0
               ? fail(ENOENT, "/proc is not mounted")
               : 0;
}

// With no symlink, a path cannot lead into another process's view. Returns a descriptor or -1.
static int open_plainly(const char *path, int flags)
{
    errno = EINVAL;
    return *path == '/' ? open_resolving(AT_FDCWD, path, O_PATH | flags, RESOLVE_NO_SYMLINKS) : -1;
}

// This program relies on /proc, so nothing may be mounted within it.
int mounts_open_target(const char *path)
{
    AUTO_CLOSE int target = open_plainly(path, 0);
    if (target < 0)
        return fail_errno("cannot mount on %s, which has to exist and be no link", path);
    if (authority != AS_ROOT && type_of(target) == PROC_SUPER_MAGIC)
        return fail(EPERM, "cannot mount on %s, which is in /proc", path);
    return take_descriptor(&target);
}

int mounts_attach(int tree, int target)
{
    return WITH_RIGHTS(RIGHT(SYS_ADMIN),
                       move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
}

int step_network(char **operands)
{
    AUTO_CLOSE int control = WITH_RIGHTS(RIGHT(SYS_ADMIN), unshare(CLONE_NEWNET)) < 0
                                 ? -1
                                 : socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    if (control < 0 || WITH_RIGHTS(RIGHT(NET_ADMIN), ioctl(control, SIOCSIFFLAGS, &loopback)) < 0)
        return fail_errno("cannot make a network namespace");
    // Nobody else's server can be there, so the user may stand in for any.
    WITH_RIGHTS(RIGHT(NET_ADMIN), file_write(AT_FDCWD, "../../sys/net/ipv4/ip_unprivileged_port_start", "0"));
    return 0;
}

int step_open(char **operands)
{
    int directory = open_plainly(operands[0], O_DIRECTORY);
    slot_add(directory, SLOT_DIRECTORY);
    return directory < 0 ? fail_errno("cannot open %s", operands[0]) : 0;
}

// Always with the mounts beneath it, or the copy would show what they hide.
int step_hold(char **operands)
{
    AUTO_CLOSE int source = open_plainly(operands[0], O_NOFOLLOW);
    int tree = source < 0 ? -1
                          : WITH_RIGHTS(RIGHT(SYS_ADMIN), open_tree(source, "",
                                                                    OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC |
                                                                        AT_EMPTY_PATH | AT_RECURSIVE));
    slot_add(tree, SLOT_COPY);
    return tree < 0 && errno != ENOENT ? fail_errno("cannot keep %s visible", operands[0]) : 0;
}

static int make_tmpfs(void)
{
    AUTO_CLOSE int filesystem = fsopen("tmpfs", FSOPEN_CLOEXEC);
    return filesystem < 0 || fsconfig(filesystem, FSCONFIG_SET_STRING, "source", PK_MOUNT_NAME, 0) < 0 ||
                   fsconfig(filesystem, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0
               ? -1
               : fsmount(filesystem, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

// Only what is mounted can be copied, so a new tmpfs spends a moment on top of "/", where no path leads.
static int begin_tmpfs(void)
{
    AUTO_CLOSE int root = mounts_open_target("/");
    AUTO_CLOSE int whole = WITH_RIGHTS(RIGHT(SYS_ADMIN), make_tmpfs());
    return whole < 0 || mounts_attach(whole, root) < 0 ? -1 : take_descriptor(&whole);
}

static int end_tmpfs(int whole)
{
    AUTO_FREE char *held = format_string("%d", whole);
    return WITH_RIGHTS(RIGHT(SYS_ADMIN), umount2(held, MNT_DETACH));
}

static int hold_entry(int whole, const char *name)
{
    int tree = WITH_RIGHTS(RIGHT(SYS_ADMIN), open_tree(whole, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
    slot_add(tree, SLOT_COPY);
    return tree;
}

// A shared one is root's, as /tmp is outside.
static int add_scratch_directory(int whole, unsigned number, bool is_shared)
{
    AUTO_FREE char *name = format_string("%u", number);
    if (mkdirat(whole, name, 0) < 0 || fchmodat(whole, name, is_shared ? 01777 : 0700, 0) < 0 ||
        (is_shared && authority != IN_NAMESPACE &&
         WITH_RIGHTS(RIGHT(CHOWN), fchownat(whole, name, 0, 0, AT_SYMLINK_NOFOLLOW)) < 0))
        return -1;
    return hold_entry(whole, name);
}

// One file system, so that one limit holds for all.
int step_scratch(char **operands)
{
    unsigned long shared = strtoul(operands[0], NULL, 10), private = strtoul(operands[1], NULL, 10);
    if (shared > MAX_SCRATCH_DIRECTORIES || private > MAX_SCRATCH_DIRECTORIES)
        return fail(E2BIG, "more than the limit of %d private directories", MAX_SCRATCH_DIRECTORIES);
    AUTO_CLOSE int whole = begin_tmpfs();
    int result = whole;
    for (unsigned number = 0; result >= 0 && number < shared + private; number++)
        result = add_scratch_directory(whole, number, number < shared);
    return result < 0 || end_tmpfs(whole) < 0 ? fail_errno("cannot make scratch space") : 0;
}

int step_copies(char **operands)
{
    unsigned long count = strtoul(operands[0], NULL, 10);
    if (count > MAX_COPIES)
        return fail(E2BIG, "more than the limit of %d copies of settings", MAX_COPIES);
    AUTO_CLOSE int whole = begin_tmpfs();
    int result = whole;
    for (unsigned number = 0; result >= 0 && number < count; number++) {
        AUTO_FREE char *name = format_string("%u", number);
        result = mknodat(whole, name, S_IFREG, 0) < 0 || fchmodat(whole, name, 0600, 0) < 0
                     ? -1
                     : hold_entry(whole, name);
    }
    return result < 0 || end_tmpfs(whole) < 0 ? fail_errno("cannot make copies of settings") : 0;
}

int step_restore(char **operands)
{
    int tree = slot_get(operands[0], SLOT_COPY);
    AUTO_CLOSE int target = tree < 0 ? -ENOENT : mounts_open_target(operands[1]);
    if (target == -ENOENT)
        return 0;
    TRY(target);
    return mounts_attach(tree, target) < 0 ? fail_errno("cannot mount on %s", operands[1]) : 0;
}

// Where the path cannot be made, the sandbox cannot make it either.
int step_place(char **operands)
{
    const char *path = operands[1];
    struct stat status;
    if (fstat(slot_get(operands[0], SLOT_COPY), &status) < 0 || *path != '/')
        return 0;
    AUTO_FREE char *parent = path_parent(path);
    directory_make(parent, 0700);
    AUTO_CLOSE int above = open_plainly(parent, O_DIRECTORY);
    if (S_ISDIR(status.st_mode))
        mkdirat(above, path_name(path), 0700);
    else
        mknodat(above, path_name(path), S_IFREG | 0600, 0);
    int result = step_restore(operands);
    return result == -ELOOP || result == -ENOTDIR || result == -EINVAL
               ? fail(-result, "cannot mount a private %s, which has to be a directory and no link", path)
               : result;
}
