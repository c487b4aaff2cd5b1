// Links into the workspace's cache. They are made inside the sandbox, since an earlier one wrote that cache.
#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <linux/openat2.h>

#include "base/files.h"
#include "launch/helper/helper.h"

// In place of whatever file an earlier sandbox has left there.
int step_relink(char **operands)
{
    struct stat file, linked;
    if (stat(operands[0], &file) == 0 && stat(operands[1], &linked) == 0 && stat_is_same_file(&file, &linked))
        return 0;
    AUTO_FREE char *parent = path_parent(operands[1]);
    AUTO_CLOSE int directory = open_resolving(AT_FDCWD, parent, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    unlinkat(directory, path_name(operands[1]), 0);
    return step_link(operands);
}

// Left in place, a link to what the user has since removed would keep it from being downloaded.
int step_prune(char **operands)
{
    FTS *walk = fts_open((char *[]){operands[0], NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_SL && access(entry->fts_path, F_OK) < 0)
            unlink(entry->fts_path);
    if (walk)
        fts_close(walk);
    return 0;
}

int step_link(char **operands)
{
    const char *file = operands[0], *link = operands[1];
    if (symlink(file, link) == 0 || errno != ENOENT)
        return 0;
    AUTO_FREE char *parent = path_parent(link);
    if (directory_make(parent, 0700) == 0 && symlink(file, link) < 0)
        rmdir(parent);
    return 0;
}

// The same goes for a link to what the sandbox may no longer read.
int step_unlink(char **operands)
{
    const char *file = operands[0], *link = operands[1];
    char target[PATH_MAX];
    ssize_t length = readlink(link, target, sizeof target);
    if (length == (ssize_t)strlen(file) && memcmp(target, file, (size_t)length) == 0)
        unlink(link);
    return 0;
}
