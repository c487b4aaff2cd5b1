#include "probe/decoys.h"

#include <linux/openat2.h>

#include "base/error.h"
#include "base/files.h"

// The decoy tree is mounted on "/". The process's root stays the mount beneath it, so absolute paths still
// reach real files. A hook that walks up from a decoy arrives at that same root, and so sees the real path. A
// lookup that reaches "/" through ".." follows the topmost mount there, so a copy of the real mounts goes on
// top.
const char *decoys_plan(struct script *script)
{
    const char *real = script_open(script, "hold", "/");
    script_step(script, "scratch", "0", "1");
    const char *tree = script_next_slot(script);
    script_step(script, "restore", tree, "/", "restore", real, "/");
    return tree;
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
    AUTO_CLOSE int parent = reach_parent(decoys, path, true);
    return parent < 0 ? parent : 0;
}

int decoys_make(int decoys, const char *path, enum pk_kind kind, const char *text)
{
    AUTO_CLOSE int parent = reach_parent(decoys, path, true);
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
