#include "playground/probe/decoys.h"

#include <linux/openat2.h>
#include <sys/mount.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

// The tree is mounted on "/". Our root stays the mount beneath, so absolute paths still lead to real files,
// and a hook that walks up from a decoy arrives at that same root. A path that climbs to "/" by ".." steps
// onto whatever is uppermost there, so a copy of the real mounts goes on top of the tree.
int decoys_mount(void)
{
    AUTO_CLOSE int real = open_tree(AT_FDCWD, "/", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    AUTO_CLOSE int filesystem = real < 0 ? -1 : fsopen("tmpfs", FSOPEN_CLOEXEC);
    AUTO_CLOSE int tree = filesystem < 0 || fsconfig(filesystem, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0
                              ? -1
                              : fsmount(filesystem, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    if (tree < 0 || move_mount(tree, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
        move_mount(real, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return fail_errno("cannot mount a tree of decoys");
    return take_descriptor(&tree);
}

static int open_within(int directory, const char *path)
{
    return open_resolving(directory, path, O_PATH | O_DIRECTORY,
                          RESOLVE_BENEATH | RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS);
}

// By ".." or by a second slash, a path could leave the tree.
static bool stays_within(const char *path)
{
    AUTO_FREE char *ended = format_string("%s/", path);
    return *path == '/' && !strstr(ended, "//") && !strstr(ended, "/../");
}

static int reach_parent(int decoys, const char *path, bool makes)
{
    if (!stays_within(path))
        return fail(EINVAL, "no decoy can stand in for %s", path);
    AUTO_CLOSE int directory = open_within(decoys, ".");
    AUTO_FREE char *parent = path_parent(path);
    for (char *rest = parent + 1, *name; directory >= 0 && (name = strsep(&rest, "/")) && *name;) {
        AUTO_CLOSE int above = take_descriptor(&directory);
        if (!makes || mkdirat(above, name, 0700) == 0 || errno == EEXIST)
            directory = open_within(above, name);
    }
    return directory < 0 ? fail_errno("cannot make a place for a decoy of %s", path)
                         : take_descriptor(&directory);
}

int decoys_open_parent(int decoys, const char *path)
{
    return reach_parent(decoys, path, false);
}

int decoys_make_parent(int decoys, const char *path)
{
    return reach_parent(decoys, path, true);
}

int decoys_make(int decoys, const char *path, enum pk_kind kind, const char *text)
{
    AUTO_CLOSE int parent = decoys_make_parent(decoys, path);
    TRY(parent);
    const char *name = path_name(path);
    AUTO_CLOSE int file = -1;
    int result = kind == PK_KIND_DIRECTORY ? mkdirat(parent, name, 0700)
                 : kind == PK_KIND_SYMLINK
                     ? symlinkat(name, parent, name)
                     : (file = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700));
    if (result < 0)
        return fail_errno("cannot make a decoy of %s", path);
    return file < 0 ? 0 : descriptor_write(file, text, strlen(text));
}

void decoys_remove(int decoys, const char *path)
{
    AUTO_FREE char *rest = copy_string(stays_within(path) ? path : "");
    for (char *slash; (slash = strrchr(rest, '/')); *slash = '\0')
        if (unlinkat(decoys, rest + 1, 0) < 0)
            unlinkat(decoys, rest + 1, AT_REMOVEDIR);
}
