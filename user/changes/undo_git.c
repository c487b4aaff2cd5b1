// git's files depend on one another, and a git directory may be shared, so not each can go back by itself.
#include <fnmatch.h>
#include <linux/limits.h>

#include "base/text.h"
#include "changes/undo_plan.h"
#include "policy/resolve.h"

#define REF_PREFIX "ref: "

// Of the outermost git directory above an entry. A submodule's counts as a part of it. Returns a string to
// free.
static char *git_directory_of(const struct snapshot *snapshot, const struct snapshot_entry *entry)
{
    for (const struct snapshot_entry *parent;
         (parent = snapshot_find_parent(snapshot, snapshot_path(snapshot, entry))) && parent != entry &&
         (parent->flags & ENTRY_IS_IN_GIT);)
        entry = parent;
    return copy_string(snapshot_path(snapshot, entry));
}

// What is named for its content. An LFS object is too.
bool undo_git_is_object(const struct snapshot *snapshot, const struct snapshot_entry *entry)
{
    const char *path = snapshot_path(snapshot, entry), *objects = strstr(path, "/objects/");
    return (entry->flags & ENTRY_IS_IN_GIT) && objects &&
           (fnmatch("*/objects/[0-9a-f][0-9a-f]/*[0-9a-f][0-9a-f][0-9a-f][0-9a-f]", objects, 0) == 0 ||
            fnmatch("*/objects/pack/pack-*", objects, 0) == 0);
}

static void note_directory(strings *found, const struct snapshot *snapshot,
                           const struct snapshot_entry *entry)
{
    if (!path_is_within_any(snapshot_path(snapshot, entry), found))
        strings_keep(found, git_directory_of(snapshot, entry));
}

// Those in which something will differ from how the run found it, and so may refer to the run's objects.
static void list_diverged(const struct planner *planner, strings *diverged)
{
    const struct snapshot *now = planner->now;
    size_t cursor = 0;
    vector_each(entry, &now->entries) {
        const struct snapshot_entry *then = snapshot_find(planner->then, snapshot_path(now, entry), &cursor);
        if ((entry->flags & ENTRY_IS_IN_GIT) && !S_ISDIR(entry->mode) &&
            !planner->is_removed[entry - now->entries.items] &&
            !entries_are_alike(planner->then, then, now, entry))
            note_directory(diverged, now, entry);
    }
}

void undo_git_settle_objects(struct planner *planner)
{
    const struct snapshot *then = planner->then, *now = planner->now;
    AUTO_STRINGS strings diverged = {0}, restored = {0};
    list_diverged(planner, &diverged);
    vector_each(entry, &now->entries) {
        const char *path = snapshot_path(now, entry);
        if (planner->is_removed[entry - now->entries.items] && undo_git_is_object(now, entry) &&
            path_is_within_any(path, &diverged) && !snapshot_find(then, path, NULL))
            planner_mark(planner, path, false);
    }
    // A `git gc` since the run may have dropped what only the old refs led to.
    vector_each(entry, &then->entries)
        if ((entry->flags & ENTRY_IS_IN_GIT) && planner->is_restored[entry - then->entries.items])
            note_directory(&restored, then, entry);
    vector_each(entry, &then->entries) {
        const char *path = snapshot_path(then, entry);
        if (entry->pack && path_is_within_any(path, &restored) && undo_git_is_object(then, entry) &&
            !snapshot_find(now, path, NULL))
            planner_mark(planner, path, true);
    }
}

// The first line of a file as a snapshot has it, or NULL. Returns a string to free.
static char *read_line(const struct snapshot *snapshot, const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    const struct snapshot_entry *entry = snapshot_find(snapshot, path, NULL);
    AUTO_BUFFER struct buffer text = {0};
    if (!entry || !S_ISREG(entry->mode) || entry->size > PATH_MAX ||
        snapshot_read(snapshot, entry, &text) < 0)
        return NULL;
    return must(strndup(text.bytes, strcspn(text.bytes, "\r\n")));
}

// What is gone is put back whoever's it was, since that overwrites nothing.
static void add_if_there(const struct planner *planner, const char *directory, const char *name,
                         strings *others)
{
    AUTO_FREE char *path = path_join(directory, name);
    if (snapshot_find(planner->now, path, NULL))
        strings_add(others, path);
}

static void add_branch(const struct planner *planner, const struct snapshot *snapshot, const char *common,
                       const char *own, strings *others)
{
    AUTO_FREE char *head = read_line(snapshot, own, "HEAD");
    if (!head || !text_starts_with(head, REF_PREFIX))
        return;
    AUTO_FREE char *ref = path_join(common, head + strlen(REF_PREFIX));
    AUTO_FREE char *log = format_string("%s/logs/%s", common, head + strlen(REF_PREFIX));
    const struct snapshot_entry *log_now = snapshot_find(planner->now, log, NULL);
    if (snapshot_find(planner->now, ref, NULL)) {
        strings_add(others, ref);
    } else if (log_now && log_now->size &&
               !entries_are_alike(planner->then, snapshot_find(planner->then, log, NULL), planner->now,
                                  log_now)) {
        // It has moved, and been packed.
        strings_add(others, ref);
        add_if_there(planner, common, "packed-refs", others);
    }
    if (log_now)
        strings_add(others, log);
}

// From a linked work tree's directory in the git directory. Returns a string to free, or NULL.
static char *find_work_tree(const struct snapshot *snapshot, const char *own)
{
    AUTO_FREE char *named = read_line(snapshot, own, "gitdir");
    AUTO_FREE char *pointer = named ? resolve_from(&(struct resolve_options){0}, own, named) : NULL;
    return pointer ? path_parent(pointer) : NULL;
}

static void list_work_trees(const struct planner *planner, const struct snapshot *snapshot,
                            const char *workspace, const char *common, strings *others)
{
    AUTO_FREE char *linked = path_join(common, "worktrees");
    bool is_linked = false;
    vector_each(entry, &snapshot->entries) {
        const char *own = snapshot_path(snapshot, entry);
        if (!S_ISDIR(entry->mode) || !path_is_within(own, linked) ||
            own + strlen(linked) + 1 != path_name(own))
            continue;
        AUTO_FREE char *top = find_work_tree(snapshot, own);
        is_linked |= top && path_is_within(workspace, top);
        // One that the run made in its scratch space is gone.
        if (!top || path_is_within(workspace, top) || path_is_within(top, workspace) ||
            !path_is_directory(top))
            continue;
        vector_each(file, &planner->now->entries)
            if (!S_ISDIR(file->mode) && path_is_within(snapshot_path(planner->now, file), own))
                strings_add(others, snapshot_path(planner->now, file));
        add_branch(planner, snapshot, common, own, others);
    }
    if (!is_linked)
        return;
    for (const char *const *name = STRINGS("HEAD", "ORIG_HEAD", "index", "logs/HEAD"); *name; name++)
        add_if_there(planner, common, *name, others);
    add_branch(planner, snapshot, common, common, others);
}

// Somebody may have worked in another work tree during the run. Its HEAD, index and branch are theirs. One
// that lies in the workspace is undone with it.
void undo_git_list_anothers(const struct planner *planner, strings *others)
{
    AUTO_FREE char *workspace = json_raw_string(planner->run->record, "workspace");
    AUTO_FREE char *outside = json_raw_string(planner->run->record, "gitDirectory");
    AUTO_FREE char *common = outside ? copy_string(outside) : path_join(workspace, ".git");
    if (planner->run->kind == RUN_UNDO)
        return;
    list_work_trees(planner, planner->then, workspace, common, others);
    list_work_trees(planner, planner->now, workspace, common, others);
}
