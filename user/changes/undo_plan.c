// Three snapshots decide: how the run found the files, how it left them, and how they are now.
#include "changes/undo_plan.h"

#include "base/error.h"
#include "base/intern.h"
#include "base/text.h"
#include "changes/checkpoint.h"
#include "changes/show.h"

static void planner_free(struct planner *planner)
{
    free(planner->is_restored);
    free(planner->is_removed);
}

void planner_mark(struct planner *planner, const char *path, bool goes_back)
{
    const struct snapshot_entry *then = snapshot_find(planner->then, path, NULL);
    const struct snapshot_entry *now = snapshot_find(planner->now, path, NULL);
    if (then)
        planner->is_restored[then - planner->then->entries.items] = goes_back;
    if (now)
        planner->is_removed[now - planner->now->entries.items] = goes_back;
}

void planner_leave(struct planner *planner, const char *path, const char *reason)
{
    planner_mark(planner, path, false);
    strings_format(&planner->undo->left, "%s (%s)", dry_run_short_path(planner->run, path), reason);
}

// Such a file came from a place that has no checkpoint, so this may be its only copy.
static bool is_moved_in(const struct planner *planner, struct intern *inodes, const char *path)
{
    const struct snapshot_entry *left = snapshot_find(&planner->run->after, path, NULL);
    if (planner->run->kind == RUN_UNDO || !left || !(left->flags & ENTRY_IS_MOVED_IN) ||
        !snapshot_find(planner->now, path, NULL))
        return false;
    if (!intern_count(inodes))
        vector_each(entry, &planner->then->entries)
            intern_add(inodes, &entry->inode, sizeof entry->inode);
    return !intern_holds(inodes, &left->inode, sizeof left->inode);
}

// Whether such a file is at the path, or where one of its directories was, and is not named.
static bool is_held_by_moved_file(const struct planner *planner, struct intern *inodes, const char *path)
{
    AUTO_FREE char *place = copy_string(path);
    while (*place && !snapshot_find(planner->now, place, NULL))
        *strrchr(place, '/') = '\0';
    return is_moved_in(planner, inodes, place) && !strings_contain(planner->named, place);
}

static void choose(struct planner *planner, const changes *wanted)
{
    AUTO_INTERN struct intern inodes = {0};
    AUTO_STRINGS strings others = {0};
    undo_git_list_anothers(planner, &others);
    vector_each(change, wanted) {
        const char *path = change->path;
        const struct snapshot_entry *then = snapshot_find(planner->then, path, NULL);
        const struct snapshot_entry *now = snapshot_find(planner->now, path, NULL);
        if (entries_are_alike(planner->then, then, planner->now, now))
            continue;
        if (then && !S_ISDIR(then->mode) && !then->pack)
            planner_leave(planner, path,
                          entry_has_bytes(then) ? "no copy was kept" : "a pipe, socket or device");
        else if (is_held_by_moved_file(planner, &inodes, path))
            planner_leave(planner, path,
                          now ? "moved here from a place that is not kept; name it to undo it"
                              : "a file that was moved here is in the way");
        else if (strings_contain(&others, path) && !strings_contain(planner->named, path))
            planner_leave(planner, path, "another work tree's; name it to undo it");
        else
            planner_mark(planner, path, true);
        if (then && then->mode != content_restorable_mode(then->mode))
            strings_format(&planner->undo->left, "%s (only its setuid, setgid or sticky bit stays off)",
                           dry_run_short_path(planner->run, path));
    }
}

// A file needs its directory, which may have gone since.
static void restore_parents(struct planner *planner)
{
    const struct snapshot *then = planner->then;
    for (size_t index = then->entries.count; index-- > 0;) {
        if (!planner->is_restored[index])
            continue;
        AUTO_FREE char *above = path_parent(snapshot_path(then, &then->entries.items[index]));
        const struct snapshot_entry *now = snapshot_find(planner->now, above, NULL);
        if (!now || !S_ISDIR(now->mode))
            planner_mark(planner, above, true);
    }
}

// A directory goes only with all that is in it.
static void leave_inhabited_directories(struct planner *planner)
{
    const struct snapshot *now = planner->now;
    AUTO_FREE bool *holds_any = allocate(now->entries.count);
    for (size_t index = now->entries.count; index-- > 0;) {
        const struct snapshot_entry *entry = &now->entries.items[index];
        const char *path = snapshot_path(now, entry);
        const struct snapshot_entry *then =
            planner->is_removed[index] ? snapshot_find(planner->then, path, NULL) : NULL;
        if (planner->is_removed[index] && !(then && S_ISDIR(then->mode))) {
            if (entry->flags & ENTRY_HAS_UNLISTED)
                planner_leave(planner, path, "it holds ignored files");
            else if (holds_any[index] && (then || !(entry->flags & ENTRY_IS_IN_GIT)))
                planner_leave(planner, path, "it holds files that stay");
            else if (holds_any[index])
                planner_mark(planner, path, false);
        }
        const struct snapshot_entry *parent =
            planner->is_removed[index] ? NULL : snapshot_find_parent(now, path);
        if (parent)
            holds_any[parent - now->entries.items] = true;
    }
}

// What the undo takes away is kept first.
static int keep_removed(struct planner *planner, struct snapshot *now)
{
    AUTO_SNAPSHOT struct snapshot removed = {0};
    vector_each(entry, &now->entries)
        if (planner->is_removed[entry - now->entries.items] && !entry->pack)
            snapshot_add(&removed, snapshot_path(now, entry), *entry);
    TRY(snapshot_keep(now, &(struct keep_plan){NULL, UINT64_MAX, .only = &removed}));
    vector_each(entry, &now->entries)
        if (planner->is_removed[entry - now->entries.items] && entry_has_bytes(entry) && !entry->pack)
            planner_leave(planner, snapshot_path(now, entry), "it cannot be read, so no copy can be kept");
    return 0;
}

static void note_if_edited(const struct planner *planner, const char *path, const struct snapshot_entry *now)
{
    const struct snapshot *after = &planner->run->after;
    const struct snapshot_entry *left = snapshot_find(after, path, NULL);
    if (!entries_are_alike(after, left, planner->now, now) &&
        !entries_are_one_index(after, left, planner->now, now))
        strings_format(&planner->undo->overwritten, "%s (%s)", dry_run_short_path(planner->run, path),
                       !now   ? "deleted"
                       : left ? "edited"
                              : "created");
}

static void list_overwritten(const struct planner *planner)
{
    const struct snapshot *then = planner->then, *now = planner->now;
    vector_each(entry, &now->entries)
        if (planner->is_removed[entry - now->entries.items])
            note_if_edited(planner, snapshot_path(now, entry), entry);
    vector_each(entry, &then->entries)
        if (planner->is_restored[entry - then->entries.items] && !undo_git_is_object(then, entry) &&
            !snapshot_find(now, snapshot_path(then, entry), NULL))
            note_if_edited(planner, snapshot_path(then, entry), NULL);
}

static int add_restored(struct planner *planner, const struct snapshot_entry *entry, struct intern *shared)
{
    struct snapshot *after = &planner->undo->run.after;
    struct snapshot_entry copy = *entry;
    // Its inode and change time will be others, so it is never taken for unchanged.
    copy.flags = (copy.flags & ENTRY_IS_IN_GIT) | ENTRY_IS_RACY;
    copy.rules = 0;
    snapshot_add(after, snapshot_path(planner->then, entry), copy);
    return entry->pack && intern_add_new(shared, &entry->pack, sizeof entry->pack)
               ? pack_share(planner->then, after, entry->pack)
               : 0;
}

// The undo's second snapshot: its first, with the plan carried out.
static int foresee(struct planner *planner)
{
    const struct snapshot *then = planner->then, *now = planner->now;
    AUTO_INTERN struct intern shared = {0};
    size_t next = 0;
    for (size_t index = 0; index <= now->entries.count; index++) {
        struct snapshot_entry *entry = index < now->entries.count ? &now->entries.items[index] : NULL;
        const char *path = entry ? snapshot_path(now, entry) : NULL;
        for (; next < then->entries.count &&
               (!path || snapshot_compare_paths(snapshot_path(then, &then->entries.items[next]), path) <= 0);
             next++)
            if (planner->is_restored[next])
                TRY(add_restored(planner, &then->entries.items[next], &shared));
        if (entry && !planner->is_removed[index]) {
            struct snapshot_entry copy = *entry;
            copy.rules = 0;
            snapshot_add(&planner->undo->run.after, path, copy);
        } else if (entry && S_ISDIR(entry->mode)) {
            // As undo_begin makes it, before it looks inside.
            entry->mode |= S_IRUSR | S_IXUSR;
        }
    }
    return 0;
}

static int describe(const struct identity *user, const struct dry_run *run, const strings *named,
                    struct dry_run *undo)
{
    TRY(dry_run_create(user, RUN_UNDO, undo));
    json_copy_members(undo->record, run->record, STRINGS("workspace", "gitDirectory"));
    json_set_string(undo->record, "undoes", dry_run_id(run));
    AUTO_STRINGS strings words = {0};
    strings_add(&words, "picket");
    strings_add(&words, "undo");
    strings_add(&words, dry_run_id(run));
    vector_each(path, named)
        strings_add(&words, dry_run_short_path(run, *path));
    json_set_strings(undo->record, "command", words.items, words.count);
    undo->before.directory = copy_string(undo->directory);
    undo->after.directory = copy_string(undo->directory);
    return dry_run_save(undo);
}

// Only what the run changed is read, since nothing else is compared.
static int look(const struct identity *user, const struct dry_run *run, const changes *wanted,
                struct snapshot *now)
{
    TRY(checkpoint_scan(user, run, now));
    AUTO_SNAPSHOT struct snapshot needed = {0};
    vector_each(entry, &now->entries)
        if (changes_find(wanted, snapshot_path(now, entry)))
            snapshot_add(&needed, snapshot_path(now, entry), *entry);
    return snapshot_keep(
        now, &(struct keep_plan){&run->after, UINT64_MAX, .trusts_no_times = true, .only = &needed});
}

int undo_plan(const struct identity *user, const struct dry_run *run, const changes *wanted,
              const strings *named, struct undo *undo)
{
    struct snapshot *now = &undo->run.before;
    TRY(describe(user, run, named, &undo->run));
    TRY(look(user, run, wanted, now));
    CLEANUP(planner_free)
    struct planner planner = {run,
                              named,
                              undo,
                              &run->before,
                              now,
                              allocate(run->before.entries.count),
                              allocate(now->entries.count)};
    choose(&planner, wanted);
    undo_git_settle_objects(&planner);
    restore_parents(&planner);
    TRY(keep_removed(&planner, now));
    leave_inhabited_directories(&planner);
    list_overwritten(&planner);
    TRY(foresee(&planner));
    vector_sort(&undo->left, text_compare_items);
    return changes_load(&undo->run, &undo->list);
}
