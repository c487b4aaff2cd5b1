// overlayfs renames one of the host's directories by noting where it came from, and copies nothing. Here the
// layer is given the files that such a directory showed, so that a rename becomes a removal and an addition.
#include "changes/flatten.h"

#include <linux/limits.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/file_copy.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/tree.h"
#include "changes/content.h"
#include "changes/marks.h"
#include "changes/originals.h"
#include "control/layer_marks.h"

#define OPAQUE_ATTRIBUTE "user.overlay.opaque"

struct directory {
    size_t parent;
    char *source;        // The host's directory that shows through it, or NULL.
    bool is_in_place;    // That is the one with its own path, and so for all above it.
    strings whiteouts;   // The names in it that stand for a removal,
    strings names;       // and all of them, sorted.
    strings missing;     // The names that only the source has. Their copies are staged under numbers,
    size_t first_staged; // from this one on.
};

struct flattening {
    const struct dry_run *dry_run;
    const struct layer *layer;
    originals originals;
    strings uppers;                       // The layer's directories, each after its parent,
    VECTOR(struct directory) directories; // and what is known of each.
    char *staging;
    size_t staged;
};

static void flattening_free(struct flattening *flattening)
{
    vector_each(directory, &flattening->directories) {
        free(directory->source);
        strings_free(&directory->whiteouts);
        strings_free(&directory->names);
        strings_free(&directory->missing);
    }
    free(flattening->directories.items);
    strings_free(&flattening->uppers);
    originals_free(&flattening->originals);
    free(flattening->staging);
}

// A directory of the layer, which is open to its owner until the end of the scope.
struct unlocked {
    int directory;
    mode_t mode;
};

static void unlocked_close(struct unlocked *unlocked)
{
    if (unlocked->mode && (~unlocked->mode & S_IRWXU))
        content_set_mode(unlocked->directory, unlocked->mode);
    close_descriptor(&unlocked->directory);
}

#define AUTO_UNLOCKED(name) CLEANUP(unlocked_close) struct unlocked name = {.directory = -1}

static int unlock(const char *path, struct unlocked *unlocked)
{
    unlocked->directory = content_force_open(path, O_RDONLY | O_DIRECTORY);
    TRY(unlocked->directory);
    struct stat status;
    if (fstat(unlocked->directory, &status) < 0)
        return fail_errno("cannot examine %s", path);
    unlocked->mode = status.st_mode;
    return ~status.st_mode & S_IRWXU ? content_set_mode(unlocked->directory, status.st_mode | S_IRWXU) : 0;
}

static int list_directory(struct flattening *flattening, size_t index)
{
    const char *upper = flattening->uppers.items[index];
    AUTO_UNLOCKED(unlocked);
    TRY(unlock(upper, &unlocked));
    AUTO_STRINGS strings names = {0};
    TRY(directory_list(unlocked.directory, ".", &names));
    vector_each(name, &names) {
        struct stat status;
        if (fstatat(unlocked.directory, *name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return fail_errno("cannot examine %s/%s", upper, *name);
        if (S_ISCHR(status.st_mode) && !status.st_rdev)
            strings_add(&flattening->directories.items[index].whiteouts, *name);
        // What lies deeper has a path too long for a change set, which comparing goes on to say.
        if (S_ISDIR(status.st_mode) && strlen(upper) < strlen(flattening->uppers.items[0]) + PATH_MAX) {
            strings_keep(&flattening->uppers, path_join(upper, *name));
            vector_push(&flattening->directories, {.parent = index});
        }
    }
    flattening->directories.items[index].names = names;
    names = (strings){0};
    return 0;
}

// A redirect is a path from the top of the layer, or a name in the parent's source.
static void find_source(struct flattening *flattening, size_t index, const char *mark)
{
    struct directory *directory = &flattening->directories.items[index];
    const struct directory *parent = &flattening->directories.items[directory->parent];
    const char *root = flattening->layer->root, *upper = flattening->uppers.items[index],
               *redirect = mark + 1;
    if (*mark == MARK_OPAQUE)
        return;
    if (*redirect == '/')
        directory->source = format_string("%s%s", root, redirect);
    else if (parent->source)
        directory->source = path_join(parent->source, *redirect ? redirect : path_name(upper));
    AUTO_FREE char *path = format_string("%s%s", root, upper + strlen(flattening->uppers.items[0]));
    directory->is_in_place = parent->is_in_place && directory->source && text_equal(directory->source, path);
}

static int survey(struct flattening *flattening)
{
    strings_keep(&flattening->uppers, path_join(flattening->layer->directory, "upper"));
    vector_push(&flattening->directories,
                {.source = copy_string(flattening->layer->root), .is_in_place = true});
    for (size_t index = 0; index < flattening->uppers.count; index++)
        TRY(list_directory(flattening, index));
    AUTO_STRINGS strings marks = {0};
    TRY(flattening->uppers.count > 1 ? marks_read(&flattening->uppers, &marks) : 0);
    for (size_t index = 1; index < marks.count; index++)
        find_source(flattening, index, marks.items[index]);
    return 0;
}

// An apply removes the original, so whatever cannot be copied whole is a failure. One that the host has
// edited is copied as it is now, and is then a conflict.
static int check_original(const struct original *original)
{
    struct stat status;
    TRY(content_stat(original->path, &status));
    if ((status.st_mode ^ original->mode) & S_IFMT)
        return fail(ENOENT, "it has been removed or replaced since");
    return S_ISDIR(status.st_mode) && faccessat(AT_FDCWD, original->path, R_OK | X_OK, AT_EACCESS) < 0
               ? fail_errno("cannot list it")
               : 0;
}

// Directories stay open to their owner until all is in them.
static int copy_original(const struct original *original, const char *copy)
{
    mode_t mode = original->mode;
    if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode))
        return 0;
    TRY(check_original(original));
    if (progress_is_due())
        progress_show("copying what the dry run moved: %s", original->path);
    if (S_ISDIR(mode))
        return mkdir(copy, S_IRWXU) < 0 ? fail_errno("cannot make a directory") : 0;
    AUTO_CLOSE int from = content_open(original->path, content_flags(mode));
    TRY(from);
    return file_copy(from, AT_FDCWD, copy);
}

static int blame(const struct original *original)
{
    return fail(EIO, "it moved %s, which cannot be copied: %s", original->path, error_message());
}

// Copies an original and all beneath it. The top keeps the write permission that moving it takes.
static int stage_tree(struct flattening *flattening, const struct original *top)
{
    AUTO_FREE char *staged = format_string("%s/%zu", flattening->staging, flattening->staged++);
    if (copy_original(top, staged) < 0)
        return blame(top);
    size_t count;
    const struct original *beneath = originals_beneath(&flattening->originals, top->path, &count);
    for (size_t index = 0; index < count; index++) {
        AUTO_FREE char *copy = format_string("%s%s", staged, beneath[index].path + strlen(top->path));
        if (copy_original(&beneath[index], copy) < 0)
            return blame(&beneath[index]);
    }
    while (count-- > 0) {
        AUTO_FREE char *copy = format_string("%s%s", staged, beneath[count].path + strlen(top->path));
        if (S_ISDIR(beneath[count].mode) && chmod(copy, beneath[count].mode & ALLPERMS) < 0)
            return fail_errno("cannot set the mode of %s", copy);
    }
    return S_ISDIR(top->mode) && chmod(staged, (top->mode & ALLPERMS) | S_IWUSR) < 0
               ? fail_errno("cannot set the mode of %s", staged)
               : 0;
}

// The files are those that the dry run began with, and not those that the host has now: a directory that is
// away for the moment must not be taken for an empty one.
static int stage_missing(struct flattening *flattening, struct directory *directory)
{
    const struct original *source = originals_find(&flattening->originals, directory->source);
    if (!source || !S_ISDIR(source->mode))
        return 0;
    if (check_original(source) < 0)
        return blame(source);
    vector_each(layer, &flattening->dry_run->layers)
        if (path_is_within(layer->root, source->path) && path_is_directory(layer->root))
            return fail(EBUSY, "it moved %s, in which %s is mounted", source->path, layer->root);
    directory->first_staged = flattening->staged;
    size_t count;
    const struct original *beneath = originals_beneath(&flattening->originals, source->path, &count);
    for (size_t index = 0; index < count; index++) {
        const char *name = beneath[index].path + strlen(source->path) + 1;
        const strings *names = &directory->names;
        if (strchr(name, '/') ||
            (names->count && bsearch(&name, names->items, names->count, sizeof name, text_compare_items)))
            continue;
        strings_add(&directory->missing, name);
        TRY(stage_tree(flattening, &beneath[index]));
    }
    return 0;
}

static int place_copy(const struct flattening *flattening, const struct directory *directory, size_t index,
                      int upper)
{
    const char *name = directory->missing.items[index];
    AUTO_FREE char *path = path_join(directory->source, name);
    AUTO_FREE char *staged = format_string("%s/%zu", flattening->staging, directory->first_staged + index);
    mode_t mode = originals_find(&flattening->originals, path)->mode;
    if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode))
        return 0;
    return renameat(AT_FDCWD, staged, upper, name) < 0 ||
                   (S_ISDIR(mode) && fchmodat(upper, name, mode & ALLPERMS, 0) < 0)
               ? fail_errno("cannot put the copy of %s in place", path)
               : 0;
}

// The sandbox could set the user.* attribute itself, to have an apply remove what it may not.
static int rewrite_directory(const struct flattening *flattening, size_t index)
{
    const struct directory *directory = &flattening->directories.items[index];
    const char *upper = flattening->uppers.items[index];
    AUTO_UNLOCKED(unlocked);
    TRY(unlock(upper, &unlocked));
    for (size_t copy = 0; copy < directory->missing.count; copy++)
        TRY(place_copy(flattening, directory, copy, unlocked.directory));
    if (fremovexattr(unlocked.directory, OPAQUE_ATTRIBUTE) < 0 && errno != ENODATA)
        return fail_errno("cannot mark %s", upper);
    // In a directory that replaces one of the host's, everything beneath is hidden already.
    bool hides = !directory->is_in_place && flattening->directories.items[directory->parent].is_in_place;
    return hides && fsetxattr(unlocked.directory, OPAQUE_ATTRIBUTE, "y", 1, 0) < 0
               ? fail_errno("cannot mark %s", upper)
               : 0;
}

// With nothing beneath them any more, an overlay would list them as files.
static void remove_idle_whiteouts(const struct flattening *flattening, size_t index)
{
    const struct directory *directory = &flattening->directories.items[index];
    AUTO_UNLOCKED(unlocked);
    if (!directory->is_in_place && directory->whiteouts.count &&
        unlock(flattening->uppers.items[index], &unlocked) == 0)
        vector_each(name, &directory->whiteouts)
            unlinkat(unlocked.directory, *name, 0);
}

static int sync_copies(const struct flattening *flattening)
{
    return flattening->staged && syncfs(flattening->dry_run->lock) < 0
               ? fail_errno("cannot write to %s", flattening->layer->directory)
               : 0;
}

// A second attempt takes whatever is in the layer for the dry run's own. So a copy gets there only when it is
// whole and on disk, and the whiteouts stay until the flag has gone.
static int flatten(struct flattening *flattening, const char *flag)
{
    TRY(survey(flattening));
    tree_remove(flattening->staging);
    TRY(directory_make(flattening->staging, 0700));
    vector_each(directory, &flattening->directories) {
        if (directory->is_in_place || !directory->source)
            continue;
        TRY(flattening->originals.count ? 0 : originals_load(flattening->dry_run, &flattening->originals));
        TRY(stage_missing(flattening, directory));
    }
    TRY(sync_copies(flattening));
    for (size_t index = 0; index < flattening->directories.count; index++)
        TRY(rewrite_directory(flattening, index));
    TRY(sync_copies(flattening));
    if (rmdir(flag) < 0)
        return fail_errno("cannot remove %s", flag);
    for (size_t index = 0; index < flattening->directories.count; index++)
        remove_idle_whiteouts(flattening, index);
    return 0;
}

int layers_flatten(const struct dry_run *dry_run)
{
    vector_each(layer, &dry_run->layers) {
        if (!layer->directory || layer->is_scratch)
            continue;
        AUTO_FREE char *flag = format_string("%s/work/" TRUSTED_MARKS_FLAG, layer->directory);
        if (faccessat(AT_FDCWD, flag, F_OK, AT_EACCESS) < 0 && errno == ENOENT)
            continue;
        CLEANUP(flattening_free)
        struct flattening flattening = {dry_run, layer, .staging = path_join(layer->directory, "staging")};
        int result = flatten(&flattening, flag);
        progress_clear();
        TRY(result);
    }
    return 0;
}
