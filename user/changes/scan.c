// Walks a workspace by descriptors, so that no symlink is followed.
#include <linux/limits.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/locations.h"
#include "base/progress.h"
#include "base/text.h"
#include "changes/content.h"
#include "changes/ignore.h"
#include "changes/snapshot.h"
#include "policy/repository.h"

#define MAX_DEPTH 256
// How coarse the times of a file system with no fractions of a second can be, as on FAT.
#define COARSEST_NS (2 * NS_PER_SECOND)
#define UNLISTED 1

// What holds in one directory.
struct place {
    const struct ignore_rules *rules;
    struct work_tree *tree; // NULL outside any.
    bool is_in_git, is_ignored;
    unsigned depth;
};

struct scan {
    const struct scan_plan *plan;
    struct snapshot *snapshot;
    struct buffer path;
    size_t start_cursor;
    uint64_t tick_ns;   // No later change can have an earlier time.
    struct stat own[2]; // picket's state and cache, which a workspace may hold.
};

static uint64_t nanoseconds(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

// Where no birth time is kept, an old modification time has to do. It errs towards leaving a file alone.
static bool is_older_than_run(const struct scan *scan, const struct statx *status)
{
    return nanoseconds(status->stx_mask & STATX_BTIME ? status->stx_btime : status->stx_mtime) <=
           scan->plan->began_ns;
}

static struct snapshot_entry describe(const struct scan *scan, const struct statx *status)
{
    struct snapshot_entry entry = {.mode = status->stx_mode};
    if (S_ISDIR(status->stx_mode))
        return entry;
    entry.inode = status->stx_ino;
    entry.size = status->stx_size;
    entry.modified_ns = nanoseconds(status->stx_mtime);
    entry.changed_ns = nanoseconds(status->stx_ctime);
    entry.stamp = content_stamp(&(struct stat){
        .st_mode = status->stx_mode,
        .st_nlink = status->stx_nlink,
        .st_uid = status->stx_uid,
        .st_gid = status->stx_gid,
        .st_size = (off_t)status->stx_size,
        .st_mtim = {status->stx_mtime.tv_sec, status->stx_mtime.tv_nsec},
        .st_ctim = {status->stx_ctime.tv_sec, status->stx_ctime.tv_nsec},
    });
    if (entry.changed_ns + (status->stx_ctime.tv_nsec ? 0 : COARSEST_NS) >= scan->tick_ns)
        entry.flags |= ENTRY_IS_RACY;
    return entry;
}

static bool is_tracked(const struct scan *scan, struct work_tree *tree)
{
    return scan->plan->start ? snapshot_find(scan->plan->end, scan->path.bytes, NULL) != NULL
                             : work_tree_tracks(tree, scan->path.bytes);
}

static bool is_pickets_own(const struct scan *scan, const struct statx *status)
{
    for (size_t index = 0; index < ARRAY_LENGTH(scan->own); index++)
        if (scan->own[index].st_mode && scan->own[index].st_ino == status->stx_ino &&
            scan->own[index].st_dev == makedev(status->stx_dev_major, status->stx_dev_minor))
            return true;
    return false;
}

// A run's own changes to the rules count for nothing, so that what was ignored stays out of an undo.
static void read_rules(struct scan *scan, const strings *names, const struct snapshot_entry *earlier,
                       const struct place *place, struct snapshot_entry *entry)
{
    AUTO_BUFFER struct buffer text = {0};
    const char *path = scan->path.bytes;
    if (earlier) {
        entry->flags |= earlier->flags & ENTRY_IS_TOP;
        buffer_add_string(&text, earlier->rules ? scan->plan->start->text.bytes + earlier->rules : "");
    } else if (!scan->plan->start && !place->is_in_git) {
        if (strings_contain(names, ".git") && work_tree_read_excludes(path, scan->plan->home, &text))
            entry->flags |= ENTRY_IS_TOP;
        if ((place->tree || entry->flags & ENTRY_IS_TOP) && strings_contain(names, ".gitignore"))
            work_tree_read_gitignore(path, &text);
    }
    if (!text.length)
        return;
    entry->rules = scan->snapshot->text.length;
    buffer_add(&scan->snapshot->text, text.bytes, text.length + 1);
}

static int visit(struct scan *scan, int parent, const char *name, struct place place);

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static int visit_names(struct scan *scan, int directory, size_t number, const struct snapshot_entry *earlier,
                       struct place place)
{
    AUTO_STRINGS strings names = {0};
    if (directory_list(directory, ".", &names) < 0)
        return errno == EACCES || errno == ENOENT ? UNLISTED : fail_errno("cannot list %s", scan->path.bytes);
    struct snapshot_entry *entry = &scan->snapshot->entries.items[number];
    // A bare repository may hold its own work trees, and only one is this run's.
    if (place.is_in_git && place.depth && strings_contain(&names, ".git")) {
        if (!path_is_within(scan->plan->workspace, scan->path.bytes))
            return UNLISTED;
        place.is_in_git = false;
    }
    read_rules(scan, &names, earlier, &place, entry);
    AUTO_WORK_TREE struct work_tree tree = {0};
    if (entry->flags & ENTRY_IS_TOP) {
        tree.top = copy_string(scan->path.bytes);
        place = (struct place){.tree = &tree, .depth = place.depth};
    }
    size_t length = scan->path.length;
    AUTO_IGNORE_RULES struct ignore_rules rules = {place.rules, length};
    if (entry->rules) {
        ignore_rules_parse(&rules, scan->snapshot->text.bytes + entry->rules);
        place.rules = &rules;
    }
    place.depth++;
    int result = 0;
    vector_each(name, &names) {
        buffer_add(&scan->path, "/", length > 1);
        buffer_add_string(&scan->path, *name);
        int visited = visit(scan, directory, *name, place);
        TRY(visited);
        result |= visited;
        buffer_truncate(&scan->path, length);
    }
    return result;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static int enter(struct scan *scan, int parent, const char *name, size_t number,
                 const struct snapshot_entry *earlier, struct place place)
{
    AUTO_CLOSE int directory = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : fail_errno("cannot open %s", scan->path.bytes);
    mode_t mode = scan->snapshot->entries.items[number].mode;
    bool is_opened =
        (~mode & (S_IRUSR | S_IXUSR)) && content_set_mode(directory, mode | S_IRUSR | S_IXUSR) == 0;
    int result = visit_names(scan, directory, number, earlier, place);
    if (is_opened)
        content_set_mode(directory, mode);
    if (result == UNLISTED)
        scan->snapshot->entries.items[number].flags |= ENTRY_HAS_UNLISTED;
    return result < 0 ? result : 0;
}

static int check_limits(const struct scan *scan, const struct place *place)
{
    if (place->depth > MAX_DEPTH || scan->path.length >= PATH_MAX)
        return fail(E2BIG, "%.200s is past the limit of %d directories or %d bytes in a path",
                    scan->path.bytes, MAX_DEPTH, PATH_MAX - 1);
    if (!scan->plan->start && scan->snapshot->entries.count >= SNAPSHOT_MAX_FILES)
        return fail(E2BIG, "it has more than the limit of %d files and directories", SNAPSHOT_MAX_FILES);
    return 0;
}

// Returns UNLISTED if there is a file that it does not list.
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static int visit(struct scan *scan, int parent, const char *name, struct place place)
{
    const struct snapshot *start = scan->plan->start;
    const char *path = scan->path.bytes;
    struct statx status;
    if (statx(parent, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_BASIC_STATS | STATX_BTIME, &status) <
        0)
        return errno == ENOENT ? 0 : errno == EACCES ? UNLISTED : fail_errno("cannot examine %s", path);
    bool is_directory = S_ISDIR(status.stx_mode), is_git = text_equal(name, ".git");
    const struct snapshot_entry *earlier = snapshot_find(start, path, &scan->start_cursor);
    // Files that are known already need no rule.
    if (place.depth && !place.is_in_git && place.tree && (is_directory || !earlier)) {
        place.is_ignored |= !is_git && ignore_rules_match(place.rules, path, is_directory);
        // A submodule is tracked, so its .git is kept wherever that lies.
        if (place.is_ignored && !earlier && !is_git && !is_tracked(scan, place.tree))
            return UNLISTED;
    }
    if (is_directory && is_pickets_own(scan, &status))
        return UNLISTED;
    if (check_limits(scan, &place) < 0)
        return start ? UNLISTED : -E2BIG;
    place.is_in_git |= is_git && is_directory;
    struct snapshot_entry entry = describe(scan, &status);
    entry.flags |= place.is_in_git ? ENTRY_IS_IN_GIT : 0;
    if (start && !is_directory && (!earlier || earlier->inode != entry.inode) &&
        is_older_than_run(scan, &status))
        entry.flags |= ENTRY_IS_MOVED_IN;
    size_t number = snapshot_add(scan->snapshot, path, entry);
    if (is_directory && progress_is_due())
        progress_show("listing the workspace: %zu files", number);
    return is_directory ? enter(scan, parent, name, number, earlier, place) : 0;
}

// A repository that merely surrounds the workspace, and tracks nothing in it, has no say.
static void read_outer_rules(const struct scan_plan *plan, struct buffer *text)
{
    AUTO_CONTEXT struct context context = {.workspace = copy_string(plan->workspace),
                                           .home = plan->home ? copy_string(plan->home) : NULL};
    repository_find(&context);
    size_t top = strlen(repository_checkout(&context));
    for (size_t length = top; plan->workspace[length];
         length += 1 + strcspn(plan->workspace + length + 1, "/")) {
        AUTO_FREE char *directory = must(strndup(plan->workspace, length));
        AUTO_BUFFER struct buffer rules = {0};
        if (length == top)
            work_tree_read_excludes(directory, plan->home, &rules);
        work_tree_read_gitignore(directory, &rules);
        buffer_format(text, "%s%c%s%c", directory, '\0', buffer_text(&rules), '\0');
    }
}

static const char *after_string(const struct buffer *text, const char *string)
{
    return string + strlen(string) + (string + strlen(string) < text->bytes + text->length);
}

// `outer` is what is left of the rules from above, at the start of the snapshot's text.
// NOLINTNEXTLINE(misc-no-recursion): it goes as deep as the workspace lies in its work tree.
static int visit_root(struct scan *scan, const char *root, const struct buffer *text, const char *outer,
                      struct place place)
{
    if (*outer) {
        AUTO_WORK_TREE struct work_tree tree = {copy_string(outer)};
        AUTO_IGNORE_RULES struct ignore_rules rules = {place.rules, strlen(outer)};
        outer = after_string(text, outer);
        ignore_rules_parse(&rules, outer);
        return visit_root(scan, root, text, after_string(text, outer),
                          (struct place){&rules, place.tree ? place.tree : &tree});
    }
    AUTO_FREE char *above = path_parent(root);
    AUTO_CLOSE int parent = content_open(above, O_PATH | O_DIRECTORY);
    if (parent < 0)
        return parent == -ENOENT || parent == -ENOTDIR || parent == -ELOOP ? 0 : parent;
    buffer_truncate(&scan->path, 0);
    buffer_add_string(&scan->path, root);
    return visit(scan, parent, root[1] ? path_name(root) : ".", place);
}

static int visit_roots(struct scan *scan, const struct buffer *outer)
{
    const char *workspace = scan->plan->workspace, *git = scan->plan->git_directory;
    bool is_git_first = git && snapshot_compare_paths(git, workspace) < 0;
    if (is_git_first)
        TRY(visit_root(scan, git, outer, "", (struct place){.is_in_git = true}));
    if (!git || !path_is_within(workspace, git))
        TRY(visit_root(scan, workspace, outer, buffer_text(outer), (struct place){0}));
    if (git && !is_git_first)
        TRY(visit_root(scan, git, outer, "", (struct place){.is_in_git = true}));
    return 0;
}

int snapshot_scan(const struct scan_plan *plan, struct snapshot *snapshot)
{
    struct scan scan = {plan, snapshot, .tick_ns = clock_ns(CLOCK_REALTIME_COARSE)};
    static const char *const own[] = {STATE_DIRECTORY_IN_HOME, CACHE_DIRECTORY_IN_HOME};
    for (size_t index = 0; plan->home && index < ARRAY_LENGTH(own); index++) {
        AUTO_FREE char *path = path_join(plan->home, own[index]);
        stat(path, &scan.own[index]);
    }
    AUTO_BUFFER struct buffer outer = {0};
    if (!plan->start)
        read_outer_rules(plan, &outer);
    else if (plan->start->entries.count)
        buffer_add(&outer, plan->start->text.bytes, plan->start->entries.items->path - 1);
    buffer_add(&snapshot->text, buffer_text(&outer), outer.length + 1);
    int result = visit_roots(&scan, &outer);
    progress_clear();
    buffer_free(&scan.path);
    return result;
}
