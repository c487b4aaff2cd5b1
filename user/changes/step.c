#include "changes/step.h"

#include <stdio.h>

#include "base/error.h"
#include "base/file_copy.h"

static int open_parent(const struct change *change)
{
    AUTO_FREE char *path = path_parent(change->path);
    return content_open(path, O_PATH | O_DIRECTORY);
}

static int close_parent(const struct journal *journal, const struct change *change, int parent)
{
    struct change_note *note = journal_note(journal, change);
    struct stat status;
    if (fstat(parent, &status) == 0 && status.st_mode == (note->parent_mode | S_IWUSR))
        TRY(content_set_mode(parent, note->parent_mode));
    note->parent_mode = 0;
    return journal_save_note(journal, change);
}

// The dry run may have opened a read-only directory, and closed it again.
int step_act(struct step *step, int (*act)(const struct step *))
{
    AUTO_CLOSE int parent = open_parent(step->change);
    TRY(parent);
    step->parent = parent;
    step->name = path_name(step->change->path);
    struct stat status;
    if (fstat(parent, &status) < 0 || (status.st_mode & S_IWUSR))
        return act(step);
    journal_note(step->journal, step->change)->parent_mode = status.st_mode;
    TRY(journal_save_note(step->journal, step->change));
    content_set_mode(parent, status.st_mode | S_IWUSR);
    int result = act(step);
    AUTO_FREE char *cause = copy_string(error_message());
    int closed = close_parent(step->journal, step->change, parent);
    return result < 0 ? fail(-result, "%s", cause) : closed;
}

int step_rename(const struct step *step, int directory, const char *name)
{
    unsigned flags = step->now.st_mode ? 0 : RENAME_NOREPLACE;
    // NFS takes no flags.
    if (renameat2(directory, name, step->parent, step->name, flags) < 0 &&
        (errno != EINVAL || renameat(directory, name, step->parent, step->name) < 0))
        return fail_errno("cannot put it in place");
    return 0;
}

int step_link(const struct step *step, int unnamed)
{
    TRY(step->now.st_mode ? step_remove(step) : 0);
    AUTO_FREE char *held = descriptor_path(unnamed);
    return linkat(AT_FDCWD, held, step->parent, step->name, AT_SYMLINK_FOLLOW) < 0
               ? fail_errno("cannot put it in place")
               : 0;
}

int step_vacate(const struct step *step)
{
    journal_note(step->journal, step->change)->is_recreated = true;
    TRY(journal_save_note(step->journal, step->change));
    return step->now.st_mode ? step_remove(step) : 0;
}

int step_remove(const struct step *step)
{
    return unlinkat(step->parent, step->name, S_ISDIR(step->now.st_mode) ? AT_REMOVEDIR : 0) < 0
               ? fail_errno("cannot remove it")
               : 0;
}

int step_rewrite(const struct step *step, int from)
{
    TRY(from);
    AUTO_CLOSE int to = content_open(step->change->path, O_WRONLY);
    TRY(to);
    struct stat status;
    if (fstat(to, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink > 1)
        return fail(EMLINK, "its directory does not let you replace it, and writing to it would also change "
                            "its other hard links");
    return ftruncate(to, 0) < 0 ? fail_errno("cannot empty it") : file_copy_content(from, to);
}

int steps_clean_up(const struct journal *journal)
{
    if (!journal_has_applied_any(journal->dry_run->directory, journal->dry_run->record))
        return 0;
    vector_each(change, journal->list) {
        AUTO_CLOSE int parent = open_parent(change);
        if (parent < 0)
            continue;
        unlinkat(parent, journal->staged, 0);
        if (journal_note(journal, change)->parent_mode)
            TRY(close_parent(journal, change, parent));
    }
    return 0;
}

int steps_sync(const struct journal *journal)
{
    const struct dry_run *dry_run = journal->dry_run;
    AUTO_STRINGS strings places = {0};
    vector_each(layer, &dry_run->layers)
        strings_add(&places, layer->root);
    for (const char *const *key = STRINGS("workspace", "gitDirectory"); *key; key++)
        if (dry_run->kind == RUN_UNDO && json_string(dry_run->record, *key, NULL))
            strings_keep(&places, json_raw_string(dry_run->record, *key));
    vector_each(place, &places) {
        AUTO_CLOSE int root = content_open(*place, O_RDONLY | O_DIRECTORY);
        // Only a directory that can be read will serve for syncfs.
        if (root == -EACCES)
            sync();
        if (root >= 0 && syncfs(root) < 0)
            return fail_errno("cannot write %s to disk", *place);
    }
    return 0;
}

bool step_may_work_later(int result)
{
    return result == -ENOSPC || result == -EDQUOT || result == -EIO || result == -ENOMEM ||
           result == -EMFILE || result == -ENFILE;
}
