#include "base/tree.h"

#include <fts.h>
#include <stdio.h>

#include "base/error.h"
#include "base/files.h"
#include "base/progress.h"

// fts visits a directory twice. The first visit only makes it accessible, and the second removes it.
static int remove_entry(const FTSENT *entry)
{
    if (entry->fts_info != FTS_D)
        return remove(entry->fts_accpath);
    return (entry->fts_statp->st_mode & S_IRWXU) == S_IRWXU
               ? 0
               : fchmodat(AT_FDCWD, entry->fts_accpath, S_IRWXU, AT_SYMLINK_NOFOLLOW);
}

int tree_remove(const char *top)
{
    // It changes directory as it goes, so no path grows too long and no symlink is followed.
    FTS *walk = fts_open((char *[]){(char *)top, NULL}, FTS_PHYSICAL | FTS_XDEV, NULL);
    if (!walk)
        return fail_errno("cannot remove %s", top);
    int result = 0;
    size_t count = 0;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (remove_entry(entry) < 0 && errno != ENOENT && !result)
            result = fail_errno("cannot remove %s", entry->fts_path);
        if (count++ && progress_is_due())
            progress_show("removing %s: %zu files", top, count);
    }
    fts_close(walk);
    progress_clear();
    return result;
}
