// From a checkpoint's two snapshots to a change set.
#include "base/text.h"
#include "changes/changes.h"

// git held it for a moment as the checkpoint was taken. Put back, it would stop every later git.
static bool is_git_lock(const struct snapshot_entry *entry, const char *path)
{
    const char *ending = strrchr(path, '.');
    return (entry->flags & ENTRY_IS_IN_GIT) && S_ISREG(entry->mode) && ending && text_equal(ending, ".lock");
}

static void add(changes *found, const char *path, const struct snapshot_entry *old,
                const struct snapshot_entry *new)
{
    struct change change = {.path = copy_string(path),
                            .kind = !new  ? CHANGE_REMOVED
                                    : old ? CHANGE_CHANGED
                                          : CHANGE_ADDED,
                            .old_mode = old ? old->mode : 0,
                            .new_mode = new ? content_restorable_mode(new->mode) : 0};
    // A directory's is never compared, and only has to be there.
    if (old)
        change.old_stamp = S_ISDIR(old->mode) ? 1 : old->stamp;
    vector_push(found, change);
}

// The launcher makes the directories that it mounts an agent's private paths on.
static bool leads_to_mount_point(const strings *points, const char *path)
{
    vector_each(point, points)
        if (path_is_within(*point, path))
            return true;
    return false;
}

void changes_between_snapshots(const struct dry_run *run, changes *found)
{
    const struct snapshot *before = &run->before, *after = &run->after;
    size_t cursor = 0, incidental = 0;
    vector_each(old, &before->entries) {
        const char *path = snapshot_path(before, old);
        const struct snapshot_entry *new = snapshot_find(after, path, &cursor);
        if (entries_are_alike(before, old, after, new) ||
            (!new && run->kind == RUN_CHECKPOINTED &&is_git_lock(old, path)))
            continue;
        incidental += run->kind == RUN_CHECKPOINTED && entries_are_one_index(before, old, after, new);
        add(found, path, old, new);
    }
    cursor = 0;
    AUTO_STRINGS strings points = {0};
    json_raw_strings(run->record, "mountPoints", &points);
    vector_each(new, &after->entries) {
        const char *path = snapshot_path(after, new);
        if (snapshot_find(before, path, &cursor))
            continue;
        incidental += S_ISDIR(new->mode) && leads_to_mount_point(&points, path);
        add(found, path, NULL, new);
    }
    // A run that only looked, as with `git status`, changed nothing.
    if (incidental == found->count)
        changes_free(found);
    vector_sort(found, text_compare_items);
}
