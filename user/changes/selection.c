// A dry run's parts are numbered. "part-N" lists the paths, and the journal of that part's apply is renamed
// to "applied-N".
#include "changes/selection.h"

#include "base/error.h"
#include "base/text.h"
#include "changes/journal.h"
#include "host/process.h"
#include "policy/resolve.h"

#define REMOVED_SUFFIX " (deleted)"

char *selection_current_directory(void)
{
    char *path = getcwd(NULL, 0);
    if (path)
        return path;
    if (!(path = process_link(getpid(), "cwd")))
        return copy_string("/");
    size_t length = strlen(path), suffix = strlen(REMOVED_SUFFIX);
    if (length > suffix && text_equal(path + length - suffix, REMOVED_SUFFIX))
        path[length - suffix] = '\0';
    return path;
}

// By the text alone, as a run may have left a symlink on the way. Returns a string to free.
static char *spell_out(const char *operand)
{
    AUTO_FREE char *current = selection_current_directory();
    AUTO_FREE char *components = *operand == '/' ? copy_string(operand) : path_join(current, operand);
    struct buffer path = {0};
    for (char *rest = components, *name; (name = strsep(&rest, "/"));)
        if (text_equal(name, "..") && path.length)
            buffer_truncate(&path, (size_t)(path_name(path.bytes) - path.bytes) - 1);
        else if (!text_is_any(name, STRINGS("", ".", "..")))
            buffer_format(&path, "/%s", name);
    buffer_add(&path, "/", !path.length);
    return buffer_take(&path);
}

static bool mark_beneath(const changes *list, const char *path, bool *marks)
{
    bool has_any = false;
    vector_each(change, list)
        if (path_is_within(change->path, path))
            has_any = marks[change - list->items] = true;
    return has_any;
}

static void keep_marked(changes *list, const bool *marks, bool wanted)
{
    size_t count = 0;
    for (size_t index = 0; index < list->count; index++)
        if (marks[index] == wanted)
            list->items[count++] = list->items[index];
        else
            free(list->items[index].path);
    list->count = count;
}

static void mark_new_parents(const changes *list, bool *marks)
{
    for (size_t index = list->count; index-- > 0;) {
        AUTO_FREE char *above = path_parent(list->items[index].path);
        const struct change *parent = marks[index] ? changes_find(list, above) : NULL;
        if (parent && list->items[index].new_mode && !S_ISDIR(parent->old_mode))
            marks[parent - list->items] = true;
    }
}

int selection_narrow(const struct dry_run *dry_run, char *const *operands, strings *named, changes *list)
{
    AUTO_FREE bool *marks = allocate(list->count);
    for (; *operands; operands++) {
        AUTO_FREE char *path = spell_out(*operands), *parent = path_parent(path);
        // The workspace itself may be named through a symlink.
        AUTO_FREE char *resolved = resolve_path(&(struct resolve_options){0}, parent);
        AUTO_FREE char *other = path_join(resolved, path_name(path));
        if (**operands && mark_beneath(list, path, marks))
            strings_add(named, path);
        else if (**operands && mark_beneath(list, other, marks))
            strings_add(named, other);
        else
            return fail(ENOENT, "%s %s has no change at \"%s\"; `picket changes %s` lists them",
                        run_kind_noun(dry_run->kind), dry_run_id(dry_run), *operands, dry_run_id(dry_run));
    }
    if (dry_run->kind == RUN_DRY)
        mark_new_parents(list, marks);
    keep_marked(list, marks, true);
    return 0;
}

// Each returns a string to free.
static char *part_path(const struct dry_run *dry_run, unsigned number)
{
    return format_string("%s/part-%u", dry_run->directory, number);
}

static char *applied_path(const struct dry_run *dry_run, unsigned number)
{
    return format_string("%s/applied-%u", dry_run->directory, number);
}

static unsigned count_applied(const struct dry_run *dry_run)
{
    for (unsigned count = 0;; count++) {
        AUTO_FREE char *path = applied_path(dry_run, count);
        if (access(path, F_OK) < 0)
            return count;
    }
}

static int filter(const char *part, changes *list, bool wanted)
{
    AUTO_BUFFER struct buffer paths = {0};
    TRY(file_read(AT_FDCWD, part, SIZE_MAX, &paths));
    AUTO_FREE bool *marks = allocate(list->count);
    for (const char *path = paths.bytes; path < paths.bytes + paths.length; path += strlen(path) + 1) {
        const struct change *change = changes_find(list, path);
        if (!change)
            return fail(EINVAL, "%s is damaged, so the dry run can only be discarded", part);
        marks[change - list->items] = true;
    }
    keep_marked(list, marks, wanted);
    return 0;
}

int selection_begin(const struct dry_run *dry_run, const changes *list)
{
    AUTO_FREE char *part = part_path(dry_run, count_applied(dry_run));
    if (unlink(part) < 0 && errno != ENOENT)
        return fail_errno("cannot remove %s", part);
    if (!list)
        return 0;
    AUTO_BUFFER struct buffer paths = {0};
    vector_each(change, list)
        buffer_add(&paths, change->path, strlen(change->path) + 1);
    AUTO_CLOSE int file = open(part, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || descriptor_write(file, paths.bytes, paths.length) < 0 || fsync(file) < 0)
        return fail_errno("cannot write %s", part);
    return 0;
}

int selection_resume(const struct dry_run *dry_run, changes *list)
{
    AUTO_FREE char *part = part_path(dry_run, count_applied(dry_run));
    if (journal_phase(dry_run->directory) == APPLY_NOT_BEGUN || access(part, F_OK) < 0)
        return 0;
    TRY(filter(part, list, true));
    return 1;
}

int selection_finish(const struct dry_run *dry_run)
{
    AUTO_FREE char *applied = applied_path(dry_run, count_applied(dry_run));
    return journal_retire(dry_run->directory, applied);
}

int selection_drop_applied(const struct dry_run *dry_run, changes *list)
{
    for (unsigned number = 0, count = count_applied(dry_run); number < count; number++) {
        AUTO_FREE char *part = part_path(dry_run, number);
        TRY(filter(part, list, false));
    }
    return 0;
}
