#include <pwd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "policy/resolve.h"
#include "remedy/secrets.h"
#include "suggest/suggestion.h"

// The fewest entries that a directory replaces.
#define SEVERAL 3

struct need {
    char *path;
    const char *op;
    enum pk_kind kind;
    bool writing;
    bool changes_name; // It made or removed the name, which the next run may choose differently.
    bool was_denied;   // The job may have stopped there, so the record lacks what it would have needed next.
};

struct paths {
    struct suggester *suggester;
    VECTOR(struct need) needs; // Those that the recorded policy does not meet.
    struct intern made;        // What the work itself created.
    strings homes;
    struct intern staging; // Such as "/x/state.": files that start so are renamed over /x/state.
    strings withheld;      // Files that look like secrets.
    strings readable, writable;
    struct intern narrow; // Directories that were found not to be too much, which takes listing them.
};

static void paths_free(struct paths *paths)
{
    vector_each(need, &paths->needs)
        free(need->path);
    free(paths->needs.items);
    intern_free(&paths->made);
    strings_free(&paths->homes);
    intern_free(&paths->staging);
    strings_free(&paths->withheld);
    strings_free(&paths->readable);
    strings_free(&paths->writable);
    intern_free(&paths->narrow);
}

// The kernel logs resolved paths. Anything else was not written by it, and could spell a home another way.
static bool is_resolved(const char *path)
{
    AUTO_FREE char *closed = format_string("%s/", path);
    return text_equal(path, "/") || (*path == '/' && strlen(path) < PK_TEXT_BYTES && !strstr(closed, "//") &&
                                     !strstr(closed, "/./") && !strstr(closed, "/../"));
}

// A record does not say, so this host is asked.
static enum pk_kind kind_of(const char *op, const char *path)
{
    struct stat status;
    if (text_equal(op, "symlink"))
        return PK_KIND_SYMLINK;
    bool is_directory =
        text_is_any(op, STRINGS("mkdir", "rmdir")) || (lstat(path, &status) == 0 && S_ISDIR(status.st_mode));
    return is_directory ? PK_KIND_DIRECTORY : PK_KIND_FILE;
}

static void add_need(struct paths *paths, const cJSON *action, const char *path, bool changes_name)
{
    const char *op = json_string(action, "op", "");
    struct need need = {NULL,
                        op,
                        kind_of(op, path),
                        !text_equal(op, "read"),
                        changes_name,
                        record_has(action, "verdict", "deny")};
    if (!is_resolved(path)) {
        suggester_leave_out(paths->suggester, op, path, "that is not a resolved path");
    } else if (query_path(plan_rules(&paths->suggester->recorded), path, need.kind, need.writing).class) {
        need.path = copy_string(path);
        vector_push(&paths->needs, need);
    }
}

static void note_staging(struct paths *paths, const char *from, const char *to)
{
    size_t length = strlen(to);
    if (text_starts_with(from, to) && from[length] && strchr(".-_~", from[length]) &&
        !strchr(from + length, '/'))
        intern_add(&paths->staging, from, length + 1);
}

static void add_action(struct paths *paths, const cJSON *action)
{
    const char *op = json_string(action, "op", "");
    AUTO_FREE char *target = json_raw_string(action, "target");
    AUTO_FREE char *to = json_raw_string(action, "to");
    add_need(paths, action, target,
             text_is_any(op, STRINGS("create", "mkdir", "symlink", "unlink", "rmdir", "rename")));
    if (to)
        add_need(paths, action, to, true);
    if (to && text_equal(op, "rename"))
        note_staging(paths, target, to);
    if (text_is_any(op, STRINGS("create", "mkdir")) &&
        !text_equal(json_string(action, "verdict", ""), "deny"))
        intern_add(&paths->made, target, strlen(target));
}

static void find_homes(struct paths *paths)
{
    const char *home = paths->suggester->recorded.context.home;
    if (home)
        strings_add_unique(&paths->homes, home);
    setpwent();
    for (const struct passwd *account; (account = getpwent());)
        if (account->pw_uid >= 1000 && *account->pw_dir == '/')
            strings_keep(&paths->homes, resolve_path(&(struct resolve_options){0}, account->pw_dir));
    endpwent();
}

static struct surroundings surroundings_of(const struct paths *paths)
{
    const struct context *context = &paths->suggester->recorded.context;
    return (struct surroundings){context->workspace, context->home};
}

static bool is_too_much(struct paths *paths, const char *path)
{
    if (intern_holds(&paths->narrow, path, strlen(path)))
        return false;
    vector_each(home, &paths->homes)
        if (path_is_within(*home, path))
            return true;
    struct surroundings surroundings = surroundings_of(paths);
    if (scope_is_too_wide(&surroundings, path) ||
        strings_contain(&paths->suggester->recorded.context.scratch, path))
        return true;
    intern_add(&paths->narrow, path, strlen(path));
    return false;
}

static bool may_open_whole(struct paths *paths, const char *directory, int kind)
{
    const struct context *context = &paths->suggester->recorded.context;
    return !is_too_much(paths, directory) &&
           !(kind == GRANT_WRITE && path_steers_host(directory, context->search_path));
}

// A file that the work made is no secret from it, whatever its name.
static bool looks_secret(const struct paths *paths, const char *path)
{
    return path_looks_secret(path) && !intern_holds(&paths->made, path, strlen(path));
}

static bool propose_staging(struct paths *paths, const char *path)
{
    for (const char *last = path_name(path); *last; last++) {
        size_t length = (size_t)(last + 1 - path);
        if (!intern_holds(&paths->staging, path, length))
            continue;
        AUTO_FREE char *prefix = must(strndup(path, length));
        AUTO_FREE char *quoted = suggester_pattern(paths->suggester, prefix);
        AUTO_FREE char *entry = format_string("%s*", quoted);
        suggester_add(paths->suggester, GRANT_WRITE, entry);
        return true;
    }
    return false;
}

static void propose_temporary(struct paths *paths, const struct need *need, const char *parent)
{
    AUTO_FREE char *pattern = scope_temporary_pattern(need->path);
    AUTO_FREE char *quoted = suggester_pattern(paths->suggester, parent);
    AUTO_FREE char *entry = pattern ? path_join(quoted, pattern) : NULL;
    if (entry)
        suggester_add(paths->suggester, GRANT_WRITE, entry);
    else
        suggester_leave_out(paths->suggester, need->op, need->path,
                            "it is a temporary name, and its directory is too much to open");
}

static void propose(struct paths *paths, const struct need *need)
{
    struct suggester *suggester = paths->suggester;
    struct verdict verdict =
        query_path(plan_rules(&suggester->recorded), need->path, need->kind, need->writing);
    if (verdict.class == PK_SCOPE_ESCAPE)
        verdict = query_path(plan_rules(&suggester->defaults), need->path, need->kind, need->writing);
    AUTO_FREE char *parent = path_parent(need->path);
    struct stat status;
    // A file such as /data.db has the shape of a broad directory.
    bool is_file = stat(need->path, &status) == 0 && !S_ISDIR(status.st_mode);
    bool is_temporary = need->writing && scope_is_temporary(need->path);
    struct surroundings surroundings = surroundings_of(paths);
    AUTO_FREE char *whole =
        need->was_denied ? scope_find_whole(&surroundings, need->path, need->writing) : NULL;
    if (verdict.class && verdict.class != PK_SCOPE_ESCAPE) {
        suggester_leave_denied(suggester, need->op, need->path, verdict);
    } else if (looks_secret(paths, need->path)) {
        suggester_leave_out(suggester, need->op, need->path, "by its name, it is a secret");
        strings_add(&paths->withheld, need->path);
    } else if (whole && may_open_whole(paths, whole, need->writing ? GRANT_WRITE : GRANT_READ)) {
        strings_keep(need->writing ? &paths->writable : &paths->readable, TAKE(whole));
    } else if (!is_file && !is_temporary && is_too_much(paths, need->path)) {
        suggester_leave_out(suggester, need->op, need->path,
                            "an entry would open all beneath it, which is too much");
    } else if (need->changes_name && may_open_whole(paths, parent, GRANT_WRITE)) {
        strings_keep(&paths->writable, TAKE(parent));
    } else if (need->writing && propose_staging(paths, need->path)) {
        return;
    } else if (is_temporary && !may_open_whole(paths, parent, GRANT_WRITE)) {
        propose_temporary(paths, need, parent);
    } else {
        strings_add(need->writing ? &paths->writable : &paths->readable, need->path);
    }
}

// Adds to `chosen` what covers the sorted paths from `first` on that lie within its first `length` bytes, and
// returns the next. Several in one directory give way to that directory.
// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded by PATH_MAX.
static char **collapse(struct paths *paths, int kind, char **first, char **end, size_t length,
                       strings *chosen)
{
    AUTO_FREE char *directory = must(strndup(*first, length));
    bool is_wanted_itself = !(*first)[length];
    size_t chosen_before = chosen->count;
    char **next = first;
    while (next < end && path_is_within(*next, directory)) {
        if (is_wanted_itself)
            next++;
        else
            next = collapse(paths, kind, next, end, length + 1 + strcspn(*next + length + 1, "/"), chosen);
    }
    if (is_wanted_itself ||
        (length && chosen->count - chosen_before >= SEVERAL && may_open_whole(paths, directory, kind))) {
        while (chosen->count > chosen_before)
            free(chosen->items[--chosen->count]);
        strings_keep(chosen, TAKE(directory));
    }
    return next;
}

// Leaves in `list` the paths that got an entry.
static void add_entries(struct paths *paths, strings *list, int kind)
{
    AUTO_STRINGS strings wanted = *list;
    *list = (strings){0};
    paths_sort(&wanted);
    if (wanted.count)
        collapse(paths, kind, wanted.items, wanted.items + wanted.count, 0, list);
    vector_each(path, list) {
        AUTO_FREE char *entry = suggester_pattern(paths->suggester, *path);
        suggester_add(paths->suggester, kind, entry);
    }
}

// Write implies read.
static int drop_reads_of_writable(struct paths *paths)
{
    AUTO_PLAN struct plan plan = {0};
    TRY(suggester_plan(paths->suggester, paths->suggester->policy, &plan));
    AUTO_STRINGS strings wanted = paths->readable;
    paths->readable = (strings){0};
    vector_each(path, &wanted)
        if (!query_allows(plan.compiled.tables, *path, false))
            strings_keep(&paths->readable, TAKE(*path));
    return 0;
}

static void withhold_secrets_within(struct paths *paths, const strings *directories)
{
    vector_each(directory, directories) {
        AUTO_STRINGS strings names = {0};
        if (directory_list(AT_FDCWD, *directory, &names) < 0 || path_looks_secret(*directory))
            continue;
        vector_each(name, &names) {
            AUTO_FREE char *path = path_join(*directory, *name);
            struct verdict unasked =
                query_path(plan_rules(&paths->suggester->defaults), path, kind_of("read", path), false);
            if (looks_secret(paths, path) || unasked.class == PK_BLOCKED_PATH)
                strings_keep(&paths->withheld, TAKE(path));
        }
    }
}

// Blocks the secrets that a proposed directory would open, and reports what is still denied.
static int verify(struct paths *paths)
{
    struct suggester *suggester = paths->suggester;
    AUTO_PLAN struct plan plan = {0};
    TRY(suggester_plan(suggester, suggester->policy, &plan));
    withhold_secrets_within(paths, &paths->readable);
    withhold_secrets_within(paths, &paths->writable);
    vector_each(path, &paths->withheld) {
        enum pk_kind kind = kind_of("read", *path);
        if (!query_path(plan_rules(&plan), *path, kind, false).class &&
            query_path(plan_rules(&suggester->recorded), *path, kind, false).class)
            suggester_block(suggester, *path);
    }

    plan_free(&plan);
    TRY(suggester_plan(suggester, suggester->policy, &plan));
    vector_each(need, &paths->needs) {
        struct verdict verdict = query_path(plan_rules(&plan), need->path, need->kind, need->writing);
        if (verdict.class)
            suggester_leave_denied(suggester, need->op, need->path, verdict);
    }
    return 0;
}

int suggest_paths(struct suggester *suggester, const actions *all)
{
    CLEANUP(paths_free) struct paths paths = {suggester};
    find_homes(&paths);
    vector_each(action, all)
        if (record_is(*action, "file", NULL))
            add_action(&paths, *action);
    vector_each(need, &paths.needs)
        propose(&paths, need);
    add_entries(&paths, &paths.writable, GRANT_WRITE);
    TRY(drop_reads_of_writable(&paths));
    add_entries(&paths, &paths.readable, GRANT_READ);
    return verify(&paths);
}
