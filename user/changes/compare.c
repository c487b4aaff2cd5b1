// From overlayfs's upper directories to a change set. There, a removed name is a device 0:0, and a
// directory that hides the one beneath it is marked opaque.
#include <dirent.h>
#include <linux/limits.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "changes/changes.h"
#include "changes/flatten.h"
#include "changes/layers.h"
#include "changes/originals.h"

struct comparison {
    const struct dry_run *dry_run;
    originals originals;
    changes *found;
    strings waiting; // Paths that a layer has, yet to be compared.
    size_t compared;
};

// The setuid and setgid bits are never applied.
static mode_t carried(mode_t mode)
{
    return mode & (S_IFMT | ACCESSPERMS | (S_ISDIR(mode) ? S_ISVTX : 0));
}

static void hide_beneath(struct comparison *comparison, const char *path)
{
    size_t count;
    struct original *beneath = originals_beneath(&comparison->originals, path, &count);
    for (size_t index = 0; index < count; index++)
        beneath[index].is_hidden = true;
}

static int enter_directory(struct comparison *comparison, const char *path, const char *upper)
{
    int opened = content_force_open(upper, O_RDONLY | O_DIRECTORY);
    TRY(opened);
    DIR *directory = must(fdopendir(opened));
    // Reading the attribute needs read permission on the directory, even with an open descriptor.
    struct stat status;
    char mark = 0;
    bool is_closed = fstat(opened, &status) == 0 && !(status.st_mode & S_IRUSR) &&
                     fchmod(opened, (status.st_mode & ALLPERMS) | S_IRUSR) == 0;
    if (fgetxattr(opened, "user.overlay.opaque", &mark, 1) == 1 && mark == 'y')
        hide_beneath(comparison, path);
    if (is_closed)
        fchmod(opened, status.st_mode & ALLPERMS);
    for (const struct dirent *entry; (errno = 0, entry = readdir(directory));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            strings_keep(&comparison->waiting, path_join(path, entry->d_name));
    int result = errno ? fail_errno("cannot list %s", upper) : 0;
    closedir(directory);
    return result;
}

// If the host's file has changed since, its old content is gone and cannot be compared.
static bool has_original_content(const struct original *original, const struct stat *status, const char *hash)
{
    struct stat now;
    if (content_stat(original->path, &now) < 0 || !content_has_stamp(&now, original->stamp) ||
        now.st_size != status->st_size)
        return false;
    AUTO_CLOSE int file = content_open(original->path, content_flags(now.st_mode));
    return content_has_hash(file, hash);
}

static int compare_present(struct comparison *comparison, const char *path, const struct stat *status,
                           const struct original *original)
{
    if (original && original->copy_stamp && content_has_stamp(status, original->copy_stamp))
        return 0;
    bool keeps_mode = original && carried(status->st_mode) == carried(original->shown_mode);
    struct change change = {.path = (char *)path,
                            .kind = original ? CHANGE_CHANGED : CHANGE_ADDED,
                            .old_mode = original ? original->mode : 0,
                            .new_mode = carried(keeps_mode ? original->mode : status->st_mode),
                            .old_stamp = original ? original->stamp : 0};
    if (!S_ISDIR(status->st_mode)) {
        AUTO_CLOSE int file = change_open(comparison->dry_run, &change);
        TRY(content_hash(file, change.hash));
    }
    if (keeps_mode && (S_ISDIR(status->st_mode) || has_original_content(original, status, change.hash)))
        return 0;
    change.path = copy_string(path);
    vector_push(comparison->found, change);
    return 0;
}

// The host made it while the dry run ran. It is listed, so that `apply` finds the conflict.
static void note_unknown_removal(struct comparison *comparison, const char *path)
{
    struct stat status;
    if (content_stat(path, &status) == 0 && status.st_mode)
        vector_push(comparison->found, {copy_string(path), CHANGE_REMOVED, status.st_mode});
}

static int compare_path(struct comparison *comparison, const char *path)
{
    if (strlen(path) >= PATH_MAX)
        return fail(ENAMETOOLONG, "it made a path longer than the limit of %d bytes: %.200s", PATH_MAX - 1,
                    path);
    AUTO_FREE char *upper = layers_locate(comparison->dry_run, path);
    if (!upper)
        return 0;
    AUTO_CLOSE int held = content_force_open(upper, O_PATH);
    TRY(held);
    struct stat status;
    if (fstat(held, &status) < 0)
        return fail_errno("cannot examine %s", upper);
    struct original *original = originals_find(&comparison->originals, path);
    if (S_ISDIR(status.st_mode))
        TRY(enter_directory(comparison, path, upper));
    else
        hide_beneath(comparison, path);

    // Pipes, sockets and devices are not carried.
    bool is_carried = S_ISDIR(status.st_mode) || S_ISREG(status.st_mode) || S_ISLNK(status.st_mode);
    bool is_whiteout = S_ISCHR(status.st_mode) && !status.st_rdev;
    if (original) {
        original->is_hidden = true;
        original->is_seen = is_carried || (!is_whiteout && !((status.st_mode ^ original->mode) & S_IFMT));
    } else if (is_whiteout) {
        note_unknown_removal(comparison, path);
    }
    return is_carried ? compare_present(comparison, path, &status, original) : 0;
}

static int compare_layers(struct comparison *comparison)
{
    vector_each(layer, &comparison->dry_run->layers)
        strings_add(&comparison->waiting, layer->root);
    while (comparison->waiting.count) {
        AUTO_FREE char *path = comparison->waiting.items[--comparison->waiting.count];
        TRY(compare_path(comparison, path));
        if (comparison->compared++ && progress_is_due())
            progress_show("finding the dry run's changes: %zu files", comparison->compared);
    }
    vector_each(original, &comparison->originals)
        if (original->is_hidden && !original->is_seen)
            vector_push(comparison->found,
                        {TAKE(original->path), CHANGE_REMOVED, original->mode, .old_stamp = original->stamp});
    return 0;
}

static bool is_alone(const changes *found, const struct change *directory)
{
    vector_each(change, found)
        if (change != directory && path_is_within(change->path, directory->path))
            return false;
    return true;
}

// The launcher makes the directories that it mounts an agent's private paths on.
static void drop_mount_points(const struct dry_run *dry_run, changes *found)
{
    AUTO_STRINGS strings points = {0};
    json_raw_strings(dry_run->record, "mountPoints", &points);
    vector_each(point, &points) {
        for (struct change *change; (change = (struct change *)changes_find(found, *point)) &&
                                    change->kind == CHANGE_ADDED && is_alone(found, change);) {
            free(change->path);
            found->count--;
            memmove(change, change + 1, (size_t)(found->items + found->count - change) * sizeof *change);
            *strrchr(*point, '/') = '\0';
        }
    }
}

int changes_compute(const struct dry_run *dry_run, changes *found)
{
    TRY(layers_flatten(dry_run));
    struct comparison comparison = {dry_run, .found = found};
    int result = originals_load(dry_run, &comparison.originals);
    if (result == 0)
        result = compare_layers(&comparison);
    progress_clear();
    originals_free(&comparison.originals);
    strings_free(&comparison.waiting);
    vector_sort(found, text_compare_items);
    drop_mount_points(dry_run, found);
    return result;
}
