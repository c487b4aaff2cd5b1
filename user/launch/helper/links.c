// Links into the workspace's cache. They are made inside the sandbox, since an earlier one wrote that cache.
#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <linux/openat2.h>

#include "base/files.h"
#include "base/tree.h"
#include "launch/helper/helper.h"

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

static bool leads_to(const char *link, const char *file)
{
    char target[PATH_MAX];
    ssize_t length = readlink(link, target, sizeof target);
    return length == (ssize_t)strlen(file) && memcmp(target, file, (size_t)length) == 0;
}

// The same goes for a link to what the sandbox may no longer read.
int step_unlink(char **operands)
{
    if (leads_to(operands[1], operands[0]))
        unlink(operands[1]);
    return 0;
}

// A link that takes the place of whatever was cached there. Nothing is removed by way of another link.
int step_cover(char **operands)
{
    const char *link = operands[1];
    if (leads_to(link, operands[0]))
        return 0;
    AUTO_CLOSE int cached = open_resolving(AT_FDCWD, link, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
    if (cached < 0 && errno != ENOENT)
        return 0;
    if (cached >= 0 && unlink(link) < 0)
        tree_remove(link);
    return step_link(operands);
}

int step_directory(char **operands)
{
    directory_make(operands[0], 0700);
    return 0;
}
