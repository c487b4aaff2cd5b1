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

static void add_branch(const struct snapshot *snapshot, const char *common, const char *own, strings *others)
{
    AUTO_FREE char *head = read_line(snapshot, own, "HEAD");
    if (!head || !text_starts_with(head, REF_PREFIX))
        return;
    strings_format(others, "%s/%s", common, head + strlen(REF_PREFIX));
    strings_format(others, "%s/logs/%s", common, head + strlen(REF_PREFIX));
}

// From a linked work tree's directory in the git directory. Returns a string to free, or NULL.
static char *find_work_tree(const struct snapshot *then, const char *own)
{
    AUTO_FREE char *named = read_line(then, own, "gitdir");
    AUTO_FREE char *pointer = named ? resolve_from(&(struct resolve_options){0}, own, named) : NULL;
    return pointer ? path_parent(pointer) : NULL;
}

// Somebody may have worked in another work tree during the run. Its HEAD, index and branch are theirs. One
// that lies in the workspace is undone with it.
void undo_git_list_anothers(const struct planner *planner, strings *others)
{
    const struct snapshot *then = planner->then;
    AUTO_FREE char *workspace = json_raw_string(planner->run->record, "workspace");
    AUTO_FREE char *outside = json_raw_string(planner->run->record, "gitDirectory");
    AUTO_FREE char *common = outside ? copy_string(outside) : path_join(workspace, ".git");
    AUTO_FREE char *linked = path_join(common, "worktrees");
    bool is_linked = false;
    vector_each(entry, &then->entries) {
        const char *own = snapshot_path(then, entry);
        if (planner->run->kind == RUN_UNDO || !S_ISDIR(entry->mode) || !path_is_within(own, linked) ||
            own + strlen(linked) + 1 != path_name(own))
            continue;
        AUTO_FREE char *top = find_work_tree(then, own);
        is_linked |= top && path_is_within(workspace, top);
        if (!top || path_is_within(workspace, top) || path_is_within(top, workspace))
            continue;
        strings_add(others, own);
        add_branch(then, common, own, others);
    }
    if (!is_linked)
        return;
    for (const char *const *name = STRINGS("HEAD", "ORIG_HEAD", "index", "logs/HEAD"); *name; name++)
        strings_keep(others, path_join(common, *name));
    add_branch(then, common, common, others);
}
