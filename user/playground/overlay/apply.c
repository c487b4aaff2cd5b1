// Each file is put in place whole, and the layers are kept until all are, so an apply can always be finished.
#include "playground/overlay/apply.h"

#include <linux/limits.h>
#include <signal.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"

struct step {
    struct dry_run *dry_run;
    const struct change *change;
    struct stat now;
    int parent;
    const char *name;
};

// Its owner, group and access list, as far as the user may give them.
static void inherit_attributes(const struct step *step, int file)
{
    if (!S_ISREG(step->now.st_mode))
        return;
    if (fchown(file, step->now.st_uid, step->now.st_gid) < 0 && fchown(file, (uid_t)-1, step->now.st_gid) < 0)
        errno = 0;
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t length = llistxattr(step->change->path, names, XATTR_LIST_MAX);
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        ssize_t bytes = lgetxattr(step->change->path, name, value, XATTR_SIZE_MAX);
        if (bytes >= 0 && !text_equal(name, "security.capability"))
            fsetxattr(file, name, value, (size_t)bytes, 0);
    }
}

static int stage(const struct step *step, const char *staged)
{
    AUTO_CLOSE int from = change_open(step->dry_run, step->change);
    TRY(from);
    AUTO_FREE char *target = content_target(from);
    if (target)
        return symlinkat(target, step->parent, staged) < 0 ? fail_errno("cannot make a symlink") : 0;
    AUTO_CLOSE int to = openat(step->parent, staged, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return fail_errno("cannot create a file");
    TRY(content_copy(from, to));
    inherit_attributes(step, to);
    return content_set_mode(to, step->change->new_mode & ACCESSPERMS);
}

// For a file that the user may write but not replace, as in another's directory. This is not one step, so
// the record says which file it is.
static int rewrite(const struct step *step)
{
    AUTO_CLOSE int from = change_open(step->dry_run, step->change);
    AUTO_CLOSE int to = content_open(step->change->path, O_WRONLY);
    TRY(from);
    TRY(to);
    json_set_string(step->dry_run->record, "rewriting", step->change->path);
    TRY(dry_run_save(step->dry_run));
    TRY(ftruncate(to, 0) < 0 ? fail_errno("cannot empty it") : content_copy(from, to));
    cJSON_DeleteItemFromObjectCaseSensitive(step->dry_run->record, "rewriting");
    return dry_run_save(step->dry_run);
}

static int put(const struct step *step)
{
    if (S_ISDIR(step->change->new_mode))
        return mkdirat(step->parent, step->name, S_IRWXU) < 0 ? fail_errno("cannot make the directory") : 0;
    // Always the same name, so that finishing an apply that was killed clears it away.
    AUTO_FREE char *staged = format_string(".picket-apply-%s", dry_run_id(step->dry_run));
    unlinkat(step->parent, staged, 0);
    int result = stage(step, staged);
    if (result == 0 && renameat(step->parent, staged, step->parent, step->name) < 0)
        result = fail_errno("cannot put it in place");
    if (result < 0)
        unlinkat(step->parent, staged, 0);
    bool can_rewrite = S_ISREG(step->now.st_mode) && step->now.st_mode == step->change->new_mode;
    return can_rewrite && (result == -EACCES || result == -EPERM) ? rewrite(step) : result;
}

static int clear(const struct step *step)
{
    return unlinkat(step->parent, step->name, S_ISDIR(step->now.st_mode) ? AT_REMOVEDIR : 0) < 0
               ? fail_errno("cannot remove it")
               : 0;
}

// The dry run may have opened a read-only directory, and closed it again.
static int act_in_parent(struct step *step, int (*act)(const struct step *))
{
    AUTO_FREE char *path = path_parent(step->change->path);
    AUTO_CLOSE int parent = content_open(path, O_PATH | O_DIRECTORY);
    TRY(parent);
    step->parent = parent;
    step->name = path_name(step->change->path);
    struct stat status;
    bool is_opened = fstat(parent, &status) == 0 && !(status.st_mode & S_IWUSR) &&
                     content_set_mode(parent, status.st_mode | S_IWUSR) == 0;
    int result = act(step);
    if (is_opened)
        content_set_mode(parent, status.st_mode);
    return result;
}

static void restore_signals(const sigset_t *blocked)
{
    sigprocmask(SIG_SETMASK, blocked, NULL);
}

static sigset_t block_signals(void)
{
    sigset_t all, blocked;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &blocked);
    return blocked;
}

#define WITHOUT_SIGNALS CLEANUP(restore_signals) __attribute__((unused)) sigset_t blocked = block_signals()

static bool needs_clearing(const struct change *change)
{
    return change->old_mode && (!change->new_mode || S_ISDIR(change->old_mode) != S_ISDIR(change->new_mode));
}

// The host's file is looked at once more, since an apply can take a while.
static int take_step(struct dry_run *dry_run, const struct change *change, bool clears)
{
    if (clears ? !needs_clearing(change) : !change->new_mode)
        return 0;
    if (progress_is_due())
        progress_show("applying: %s", change->path);
    WITHOUT_SIGNALS;
    struct step step = {dry_run, change};
    enum standing standing = change_standing(dry_run, change, &step.now);
    if (standing == STANDING_IN_CONFLICT)
        return fail(EAGAIN, "%s %s just now", change->path, error_message());
    if (standing == STANDING_DONE || (clears ? standing == STANDING_CLEARED : S_ISDIR(step.now.st_mode)))
        return 0;
    return act_in_parent(&step, clears ? clear : put) < 0 ? fail(EIO, "%s: %s", change->path, error_message())
                                                          : 0;
}

// Keeps the group bit that a directory has, or took from its parent.
static int set_directory_mode(const struct change *change)
{
    AUTO_CLOSE int directory = content_open(change->path, O_PATH | O_DIRECTORY);
    TRY(directory);
    struct stat status;
    if (fstat(directory, &status) < 0 ||
        ((status.st_mode & ~S_ISGID) != change->new_mode &&
         content_set_mode(directory,
                          (change->new_mode & (ACCESSPERMS | S_ISVTX)) | (status.st_mode & S_ISGID)) < 0))
        return fail_errno("%s: cannot set the mode", change->path);
    return 0;
}

static int land(struct dry_run *dry_run, const changes *list)
{
    for (size_t index = list->count; index-- > 0;)
        TRY(take_step(dry_run, &list->items[index], true));
    vector_each(change, list)
        TRY(take_step(dry_run, change, false));
    // The layers are the only other copy.
    vector_each(layer, &dry_run->layers) {
        AUTO_CLOSE int root = content_open(layer->root, O_RDONLY | O_DIRECTORY);
        if (root >= 0 && syncfs(root) < 0)
            return fail_errno("cannot write %s to disk", layer->root);
    }
    WITHOUT_SIGNALS;
    for (size_t index = list->count; index-- > 0;)
        if (S_ISDIR(list->items[index].new_mode))
            TRY(set_directory_mode(&list->items[index]));
    return 0;
}

static int check_layers(const struct dry_run *dry_run, const changes *list)
{
    vector_each(change, list) {
        if (!*change->hash)
            continue;
        char hash[CHANGE_HASH_DIGITS + 1];
        AUTO_CLOSE int file = change_open(dry_run, change);
        if (content_hash(file, hash) < 0 || !text_equal(hash, change->hash))
            return fail(EINVAL,
                        "the dry run's copy of %s is not the one that it listed, so it can only be discarded",
                        change->path);
        if (progress_is_due())
            progress_show("checking the dry run's files: %zu of %zu", (size_t)(change - list->items),
                          list->count);
    }
    return 0;
}

int changes_apply(struct dry_run *dry_run, const changes *list, strings *conflicts)
{
    int result = check_layers(dry_run, list);
    progress_clear();
    TRY(result);
    changes_list_conflicts(dry_run, list, conflicts);
    if (conflicts->count)
        return fail(EEXIST, "files have changed since the dry run began");
    json_set_bool(dry_run->record, "applying", true);
    TRY(dry_run_save(dry_run));
    result = land(dry_run, list);
    progress_clear();
    if (result < 0)
        return fail(-result, "%s; the dry run is partly applied, and `picket apply %s` finishes it",
                    error_message(), dry_run_id(dry_run));
    return dry_run_discard(dry_run);
}
