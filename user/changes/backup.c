// The host's files as they were before an apply. They are kept where no sandbox and no `git clean` reaches.
#include "base/error.h"
#include "base/file_copy.h"
#include "changes/journal.h"

#define PARTIAL_NAME "partial"

char *backup_name(const struct journal *journal, const struct change *change)
{
    return format_string("%td", change - journal->list->items);
}

bool backup_is_link_to(const struct journal *journal, const struct change *change, const struct stat *now)
{
    AUTO_FREE char *name = backup_name(journal, change);
    struct stat backup;
    return now->st_mode && fstatat(journal->directory, name, &backup, AT_SYMLINK_NOFOLLOW) == 0 &&
           stat_is_same_file(&backup, now);
}

int backup_open(const struct journal *journal, const struct change *change)
{
    AUTO_FREE char *directory = journal_path(journal);
    AUTO_FREE char *name = backup_name(journal, change);
    AUTO_FREE char *path = path_join(directory, name);
    return content_force_open(path, content_flags(change->old_mode));
}

static int copy_to(const struct journal *journal, const struct change *change, const char *name)
{
    AUTO_CLOSE int from = content_force_open(change->path, content_flags(change->old_mode));
    TRY(from);
    unlinkat(journal->directory, name, 0);
    return file_copy(from, journal->directory, name);
}

static int link_or_copy(const struct journal *journal, const struct change *change)
{
    AUTO_FREE char *name = backup_name(journal, change);
    AUTO_FREE char *above = path_parent(change->path);
    AUTO_CLOSE int parent = content_open(above, O_PATH | O_DIRECTORY);
    TRY(parent);
    // A copy that an earlier attempt left may not be whole.
    unlinkat(journal->directory, name, 0);
    if (linkat(parent, path_name(change->path), journal->directory, name, 0) == 0)
        return 0;
    bool can_move = errno != EXDEV;
    int result = copy_to(journal, change, name);
    journal_note(journal, change)->is_moved = can_move && (result == -EACCES || result == -EPERM);
    return journal_note(journal, change)->is_moved ? 0 : result;
}

int backup_make(const struct journal *journal, const struct change *change)
{
    struct stat now;
    TRY(content_stat(change->path, &now));
    int result = backup_is_link_to(journal, change, &now) ? 0 : link_or_copy(journal, change);
    if (result < 0)
        return fail(-result, "cannot keep a backup of %s in %s: %s", change->path,
                    journal->dry_run->directory, error_message());
    TRY(content_stat(change->path, &now));
    journal_note(journal, change)->old_stamp = content_renew_stamp(&now, change->old_stamp);
    return journal_save_note(journal, change);
}

int backup_detach(const struct journal *journal, const struct change *change)
{
    AUTO_FREE char *name = backup_name(journal, change);
    TRY(copy_to(journal, change, PARTIAL_NAME));
    if (syncfs(journal->directory) < 0 ||
        renameat(journal->directory, PARTIAL_NAME, journal->directory, name) < 0 ||
        fsync(journal->directory) < 0)
        return fail_errno("cannot keep a backup in %s", journal->dry_run->directory);
    return 0;
}
