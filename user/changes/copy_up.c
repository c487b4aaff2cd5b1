// With a user's rights, overlayfs cannot copy up what has another owner, or a group that is not theirs.
// So the layers are given copies of those beforehand, owned by the user, with only the access that the user
// had to the original.
#include "base/error.h"
#include "base/file_copy.h"
#include "base/progress.h"
#include "changes/content.h"
#include "changes/layers.h"
#include "changes/originals.h"

static mode_t rights_over(const char *path)
{
    return (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0 ? S_IRUSR : 0) |
           (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 ? S_IWUSR : 0) |
           (faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0 ? S_IXUSR : 0);
}

static int copy_file(const char *path, mode_t mode, const char *upper)
{
    AUTO_CLOSE int from = content_open(path, content_flags(mode));
    // It has gone, or could not be copied up by any means.
    if (from < 0)
        return 0;
    AUTO_FREE char *target = descriptor_read_link(from);
    if (target)
        return symlink(target, upper) < 0 ? fail_errno("cannot link") : 0;
    AUTO_CLOSE int to = open(upper, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return to < 0 ? fail_errno("cannot create") : file_copy_content(from, to);
}

// Directories stay open to their owner until all is in them.
static int make_one(const struct identity *user, struct original *original, const char *upper)
{
    struct stat status;
    if (content_stat(original->path, &status) < 0 || status.st_mode != original->mode)
        return 0;
    mode_t mode = status.st_mode;
    if (status.st_uid != user->uid && !S_ISLNK(mode))
        mode = (mode & ~S_IRWXU) | rights_over(original->path);
    if (S_ISREG(mode) ? status.st_uid != user->uid && !(mode & S_IWUSR) : !S_ISDIR(mode) && !S_ISLNK(mode))
        return 0;
    AUTO_FREE char *parent = path_parent(upper);
    TRY(directory_make(S_ISDIR(mode) ? upper : parent, 0700));
    if (!S_ISDIR(mode))
        TRY(copy_file(original->path, mode, upper));
    original->shown_mode = S_ISREG(mode) ? mode & ~(S_ISUID | S_ISGID) : mode;
    return 0;
}

// Also for the directories above a copy.
static int finish_one(struct original *original, const char *upper, bool keeps_group)
{
    struct stat status, model;
    if (lstat(upper, &status) < 0 || content_stat(original->path, &model) < 0)
        return 0;
    if ((keeps_group && lchown(upper, (uid_t)-1, model.st_gid) < 0 && errno != EPERM) ||
        (!S_ISLNK(status.st_mode) && chmod(upper, original->shown_mode & ALLPERMS) < 0) ||
        utimensat(AT_FDCWD, upper, (struct timespec[]){model.st_atim, model.st_mtim}, AT_SYMLINK_NOFOLLOW) <
            0 ||
        lstat(upper, &status) < 0)
        return fail_errno("cannot copy %s into the dry run", original->path);
    original->copy_stamp = S_ISDIR(status.st_mode) ? 0 : content_stamp(&status);
    return 0;
}

int copy_up_foreign_files(const struct identity *user, const struct dry_run *dry_run, originals *list)
{
    bool has_any = false;
    vector_each(original, list) {
        AUTO_FREE char *upper =
            user->uid && original->is_foreign ? layers_locate(dry_run, original->path) : NULL;
        if (!upper)
            continue;
        // The top of a layer has its real mode already.
        AUTO_FREE char *top = path_join(layers_find(dry_run, original->path)->directory, "upper");
        chmod(top, S_IRWXU);
        has_any = true;
        if (progress_is_due())
            progress_show("copying files of other users and groups: %s", original->path);
        if (make_one(user, original, upper) < 0)
            return fail(EIO, "cannot copy %s into the dry run: %s", original->path, error_message());
    }
    progress_clear();
    for (size_t index = has_any ? list->count : 0; index-- > 0;) {
        AUTO_FREE char *upper = layers_locate(dry_run, list->items[index].path);
        if (upper)
            TRY(finish_one(&list->items[index], upper, dry_run->keeps_groups));
    }
    return 0;
}
