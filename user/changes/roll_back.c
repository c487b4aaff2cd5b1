// Takes back an apply that was interrupted. Only what that apply put there is removed or replaced. An old
// file whose place somebody has taken since is moved to the recovered files, which picket never removes.
#include <stdio.h>

#include "base/error.h"
#include "base/file_copy.h"
#include "base/progress.h"
#include "changes/apply.h"
#include "changes/selection.h"
#include "changes/step.h"

// Beside the dry runs, so that moving a file there takes no room.
char *changes_recovered_path(const struct dry_run *dry_run)
{
    AUTO_FREE char *store = path_parent(dry_run->directory);
    AUTO_FREE char *state = path_parent(store);
    return format_string("%s/recovered/%s", state, dry_run_id(dry_run));
}

static int open_recovered_parent(const struct dry_run *dry_run, const struct change *change)
{
    AUTO_FREE char *top = changes_recovered_path(dry_run);
    return file_copy_make_parent(top, change->path);
}

static int recover_backup(const struct journal *journal, const struct change *change)
{
    AUTO_CLOSE int parent = open_recovered_parent(journal->dry_run, change);
    TRY(parent);
    AUTO_FREE char *backup = backup_name(journal, change);
    return renameat(journal->directory, backup, parent, path_name(change->path)) < 0
               ? fail_errno("cannot keep the earlier %s", change->path)
               : 0;
}

// A permanent failure is only reported, so that the dry run can still be discarded.
static int note_result(strings *left, const struct change *change, int result)
{
    if (step_may_work_later(result))
        return fail(-result, "%s: %s", change->path, error_message());
    if (result < 0)
        strings_format(left, "%s (%s)", change->path, error_message());
    return 0;
}

static int remove_new(const struct journal *journal, const struct change *change, strings *left)
{
    struct step step = {journal, change};
    bool is_replaced_in_one_step = change->old_mode && S_ISDIR(change->old_mode) == S_ISDIR(change->new_mode);
    const struct change_note *note = journal_note(journal, change);
    if (is_replaced_in_one_step || !(note->new_stamp || note->is_recreated))
        return 0;
    TRY(note_result(left, change, content_stat(change->path, &step.now)));
    if (change_is_ours(journal, change, &step.now))
        return note_result(left, change, step_act(&step, step_remove));
    if (step.now.st_mode && !change->old_mode)
        strings_format(left, "%s (changed since)", change->path);
    return 0;
}

static int remake_directory(const struct step *step)
{
    mode_t mask = umask(0);
    int made = mkdirat(step->parent, step->name, step->change->old_mode & ALLPERMS);
    umask(mask);
    return made < 0 ? fail_errno("cannot make the directory") : 0;
}

static int put_back(const struct step *step)
{
    AUTO_FREE char *name = backup_name(step->journal, step->change);
    bool is_rewritten = journal_note(step->journal, step->change)->is_rewritten && step->now.st_mode;
    int result = is_rewritten ? -EXDEV : step_rename(step, step->journal->directory, name);
    if (result != -EXDEV)
        return result;
    AUTO_CLOSE int backup = backup_open(step->journal, step->change);
    TRY(backup);
    if (is_rewritten)
        return step_rewrite(step, backup);
    TRY(step_vacate(step));
    return file_copy(backup, step->parent, step->name);
}

// It was never replaced, or a copy of the backup has been put back.
static bool is_in_place(const struct step *step)
{
    const struct change *change = step->change;
    if (backup_is_link_to(step->journal, change, &step->now))
        return true;
    if ((step->now.st_mode ^ change->old_mode) & (S_IFMT | ACCESSPERMS))
        return false;
    if (!S_ISREG(change->old_mode) && !S_ISLNK(change->old_mode))
        return true;
    char hash[CHANGE_HASH_DIGITS + 1];
    AUTO_CLOSE int file = content_open(change->path, content_flags(change->old_mode));
    if (file == -EACCES)
        return content_has_stamp(&step->now, content_loosen_stamp(change->old_stamp));
    AUTO_CLOSE int backup = backup_open(step->journal, change);
    return content_hash(file, hash) == 0 && content_has_hash(backup, hash);
}

static int restore_file(const struct journal *journal, const struct change *change, strings *left)
{
    AUTO_FREE char *name = backup_name(journal, change);
    struct stat backup;
    if (fstatat(journal->directory, name, &backup, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : fail_errno("cannot examine the backup of %s", change->path);
    struct step step = {journal, change};
    int result = content_stat(change->path, &step.now);
    if (result == 0 && is_in_place(&step))
        return 0;
    if (result == 0)
        result = !step.now.st_mode || change_is_ours(journal, change, &step.now)
                     ? step_act(&step, put_back)
                     : fail(EEXIST, "changed since");
    TRY(note_result(left, change, result));
    return result < 0 ? recover_backup(journal, change) : 0;
}

static int restore_directory(const struct journal *journal, const struct change *change, strings *left)
{
    struct step step = {journal, change};
    int result = content_stat(change->path, &step.now);
    if (result == 0 && !S_ISDIR(step.now.st_mode))
        result = step.now.st_mode ? fail(EEXIST, "changed since") : step_act(&step, remake_directory);
    return note_result(left, change, result);
}

static int restore_all(struct journal *journal, strings *left)
{
    if (journal->phase != APPLY_UNDOING)
        TRY(journal_enter(journal, APPLY_UNDOING));
    const changes *list = journal->list;
    for (size_t index = list->count; index-- > 0;)
        TRY(remove_new(journal, &list->items[index], left));
    vector_each(change, list) {
        if (progress_is_due())
            progress_show("putting back: %s", change->path);
        if (change->old_mode)
            TRY((S_ISDIR(change->old_mode) ? restore_directory : restore_file)(journal, change, left));
    }
    return 0;
}

// With no backups, an unapplied file may be the only copy of one that the dry run renamed.
static int recover_unapplied(const struct journal *journal)
{
    vector_each(change, journal->list) {
        struct stat now;
        if (!*change->hash || change_state_of(journal, change, &now) == CHANGE_STATE_DONE)
            continue;
        AUTO_CLOSE int from = change_open(journal->dry_run, change);
        if (from == -ENOENT)
            continue;
        TRY(from);
        AUTO_CLOSE int parent = open_recovered_parent(journal->dry_run, change);
        TRY(parent);
        unlinkat(parent, path_name(change->path), 0);
        int result = file_copy(from, parent, path_name(change->path));
        if (result < 0)
            return fail(-result, "cannot keep the dry run's %s: %s", change->path, error_message());
    }
    return 0;
}

int changes_roll_back(struct dry_run *dry_run, strings *left)
{
    AUTO_CHANGES changes list = {0};
    AUTO_JOURNAL struct journal journal = {0};
    if (changes_load(dry_run, &list) < 0 || changes_hash(dry_run, &list) < 0 ||
        selection_resume(dry_run, &list) < 0 || journal_open(dry_run, &list, &journal) < 0)
        return fail(
            EINVAL,
            "cannot read what the interrupted apply of dry run %s has changed. Your earlier files may be "
            "only in %s: take what you need from there, and remove it",
            dry_run_id(dry_run), dry_run->directory);
    int result = steps_clean_up(&journal);
    if (result == 0)
        result = journal_lacks_backups(dry_run->record) ? recover_unapplied(&journal)
                                                        : restore_all(&journal, left);
    progress_clear();
    if (result == 0 && (result = steps_sync(&journal)) == 0 && syncfs(dry_run->lock) < 0)
        result = fail_errno("cannot write %s to disk", dry_run->directory);
    return result < 0 ? fail(-result, "%s; the dry run is kept, and `picket discard %s` goes on from here",
                             error_message(), dry_run_id(dry_run))
                      : 0;
}
