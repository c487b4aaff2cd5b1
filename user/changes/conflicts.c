// Whether the host's files are still those that a dry run began with.
#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "changes/step.h"

static bool is_as_before(const struct journal *journal, const struct change *change, const struct stat *now)
{
    if (now->st_mode != change->old_mode)
        return false;
    // A directory's times move with what is in it, which is checked by itself.
    if (!now->st_mode || S_ISDIR(now->st_mode))
        return !now->st_mode || change->old_stamp;
    uint64_t renewed = journal_note(journal, change)->old_stamp;
    if (content_has_stamp(now, renewed ? renewed : change->old_stamp))
        return true;
    // An earlier apply was killed after it linked the backup and before it saved the new stamp.
    return !renewed && backup_is_link_to(journal, change, now) &&
           content_has_stamp(now, content_loosen_stamp(change->old_stamp));
}

static bool has_new_stamp(const struct journal *journal, const struct change *change, const struct stat *now)
{
    uint64_t stamp = journal_note(journal, change)->new_stamp;
    return stamp && content_has_stamp(now, stamp);
}

static bool is_as_after(const struct journal *journal, const struct change *change, const struct stat *now)
{
    // A directory gets its mode last.
    if (!change->new_mode || S_ISDIR(change->new_mode))
        return (now->st_mode & S_IFMT) == (change->new_mode & S_IFMT);
    // Some file systems, such as vfat, do not keep the mode that they are given.
    bool is_stamped = has_new_stamp(journal, change, now);
    if (!is_stamped && now->st_mode != change->new_mode)
        return false;
    // Forcing an unreadable file open changes its mode for a moment, and a kill could leave it changed.
    AUTO_CLOSE int file =
        (is_stamped ? content_open : content_force_open)(change->path, content_flags(now->st_mode));
    return (is_stamped && file == -EACCES) || content_has_hash(file, change->hash);
}

// True only if the file is a prefix of its old or new content, so that overwriting it loses nothing.
static bool is_half_rewritten(const struct journal *journal, const struct change *change,
                              const struct stat *now)
{
    AUTO_FREE char *by_release = json_raw_string(journal->dry_run->record, "rewriting");
    const struct change_note *note = journal_note(journal, change);
    bool is_noted = note->is_rewritten || note->is_recreated;
    if (!S_ISREG(now->st_mode) || !(is_noted || (by_release && text_equal(by_release, change->path))))
        return false;
    AUTO_CLOSE int file = content_open(change->path, O_RDONLY);
    AUTO_CLOSE int new = change_open(journal->dry_run, change);
    AUTO_CLOSE int old =
        is_noted && !backup_is_link_to(journal, change, now) ? backup_open(journal, change) : -1;
    return content_starts_with(new, file) || content_starts_with(old, file);
}

bool change_is_ours(const struct journal *journal, const struct change *change, const struct stat *now)
{
    if (S_ISDIR(now->st_mode))
        return S_ISDIR(change->new_mode) && journal_note(journal, change)->new_stamp;
    return (has_new_stamp(journal, change, now) && is_as_after(journal, change, now)) ||
           is_half_rewritten(journal, change, now);
}

enum change_state change_state_of(const struct journal *journal, const struct change *change,
                                  struct stat *now)
{
    const struct change_note *note = journal_note(journal, change);
    bool has_begun = journal->phase >= APPLY_WRITING || journal_lacks_backups(journal->dry_run->record);
    if (content_stat(change->path, now) < 0) {
        error_set("cannot be checked (%s)", strerror(errno));
        return CHANGE_STATE_IN_CONFLICT;
    }
    if (is_as_before(journal, change, now))
        return CHANGE_STATE_AS_BEFORE;
    // Both have made the same directory.
    bool is_shared =
        !change->old_mode && S_ISDIR(now->st_mode) && (now->st_mode & ~S_ISGID) == change->new_mode;
    if (is_shared || (has_begun && is_as_after(journal, change, now)))
        return CHANGE_STATE_DONE;
    bool makes_way = note->is_moved || note->is_recreated ||
                     S_ISDIR(change->old_mode) != S_ISDIR(change->new_mode) ||
                     (journal->dry_run->kind == RUN_UNDO && note->new_stamp);
    if (has_begun && (now->st_mode ? is_half_rewritten(journal, change, now) : makes_way))
        return CHANGE_STATE_CLEARED;
    error_set("was %s", !now->st_mode                          ? "deleted"
                        : change->old_stamp || note->new_stamp ? "edited"
                                                               : "created");
    return CHANGE_STATE_IN_CONFLICT;
}

static void add_conflict(strings *conflicts, const char *path, const char *how)
{
    AUTO_FREE char *line = format_string("%s %s", path, how);
    if (!conflicts->count || !text_equal(line, conflicts->items[conflicts->count - 1]))
        strings_add(conflicts, line);
}

static void check_emptied(const changes *list, const char *directory, strings *conflicts)
{
    AUTO_STRINGS strings names = {0};
    if (directory_list(AT_FDCWD, directory, &names) < 0)
        add_conflict(conflicts, directory, "cannot be listed");
    vector_each(name, &names) {
        AUTO_FREE char *path = path_join(directory, *name);
        if (!changes_find(list, path))
            add_conflict(conflicts, path, "was created, in a directory that the dry run removes");
    }
}

static void check_parent(const changes *list, const char *path, strings *conflicts)
{
    AUTO_FREE char *parent = path_parent(path);
    struct stat status;
    if (!changes_find(list, parent) && content_stat(parent, &status) == 0 && !S_ISDIR(status.st_mode))
        add_conflict(conflicts, parent, "was deleted or replaced");
}

void changes_list_conflicts(const struct journal *journal, strings *conflicts)
{
    const changes *list = journal->list;
    vector_each(change, list) {
        struct stat now;
        if (change_state_of(journal, change, &now) == CHANGE_STATE_IN_CONFLICT)
            add_conflict(conflicts, change->path, error_message());
        else if (S_ISDIR(now.st_mode) && !S_ISDIR(change->new_mode))
            check_emptied(list, change->path, conflicts);
        else if (change->kind == CHANGE_ADDED)
            check_parent(list, change->path, conflicts);
        if (progress_is_due())
            progress_show("checking the host's files: %zu of %zu", (size_t)(change - list->items),
                          list->count);
    }
    progress_clear();
}
