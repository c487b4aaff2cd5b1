// Whether the host's files are still those that a dry run began with.
#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "playground/overlay/apply.h"

static bool is_as_before(const struct change *change, const struct stat *now)
{
    if (now->st_mode != change->old_mode)
        return false;
    // A directory's times move with what is in it, which is checked by itself.
    return !now->st_mode ||
           (S_ISDIR(now->st_mode) ? change->old_stamp != 0 : content_has_stamp(now, change->old_stamp));
}

static bool is_as_after(const struct change *change, const struct stat *now)
{
    // A directory gets its mode last.
    if (!change->new_mode || S_ISDIR(change->new_mode))
        return (now->st_mode & S_IFMT) == (change->new_mode & S_IFMT);
    if (now->st_mode != change->new_mode)
        return false;
    char hash[CHANGE_HASH_DIGITS + 1];
    AUTO_CLOSE int file = content_force_open(change->path, content_flags(now->st_mode));
    return content_hash(file, hash) == 0 && text_equal(hash, change->hash);
}

enum standing change_standing(const struct dry_run *dry_run, const struct change *change, struct stat *now)
{
    bool has_begun = json_is_true(dry_run->record, "applying");
    if (content_stat(change->path, now) < 0) {
        error_set("cannot be checked (%s)", strerror(errno));
        return STANDING_IN_CONFLICT;
    }
    if (is_as_before(change, now))
        return STANDING_AS_BEFORE;
    // Both have made the same directory.
    bool is_shared =
        !change->old_mode && S_ISDIR(now->st_mode) && (now->st_mode & ~S_ISGID) == change->new_mode;
    if (is_shared || (has_begun && is_as_after(change, now)))
        return STANDING_DONE;
    if (has_begun && !now->st_mode && S_ISDIR(change->old_mode) != S_ISDIR(change->new_mode))
        return STANDING_CLEARED;
    AUTO_FREE char *rewriting = json_raw_string(dry_run->record, "rewriting");
    if (rewriting && text_equal(rewriting, change->path) && S_ISREG(now->st_mode))
        return STANDING_CLEARED;
    error_set("was %s", !now->st_mode ? "deleted" : change->old_stamp ? "edited" : "created");
    return STANDING_IN_CONFLICT;
}

static void add_conflict(strings *conflicts, const char *path, const char *how)
{
    char *line = format_string("%s %s", path, how);
    if (conflicts->count && text_equal(line, conflicts->items[conflicts->count - 1]))
        free(line);
    else
        strings_keep(conflicts, line);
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

void changes_list_conflicts(const struct dry_run *dry_run, const changes *list, strings *conflicts)
{
    vector_each(change, list) {
        struct stat now;
        if (change_standing(dry_run, change, &now) == STANDING_IN_CONFLICT)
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
