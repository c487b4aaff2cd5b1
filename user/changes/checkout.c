// The index on disk is still the old one, and git's lock was made just before its first change.
#include "changes/checkout.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/intern.h"
#include "base/text.h"
#include "control/records.h"
#include "event/reader.h"
#include "event/timestamp.h"
#include "host/process.h"

#define STATUS_AS_GIT_DIES 128

struct undo {
    char *top;
    const char *lock, *refused;
    uint64_t began_ns;
    struct buffer removed; // Paths, each ending in NUL.
    struct intern written; // Paths from the top.
    bool has_losses;
};

struct streams {
    int input, output;
};

static int use_streams(const void *context)
{
    const struct streams *streams = context;
    return dup2(streams->input, STDIN_FILENO) < 0 || dup2(streams->output, STDOUT_FILENO) < 0 ? -1 : 0;
}

// Through files, as the lists can be long. `input` may be NULL.
static int run_git(const char *const *words, const struct buffer *input, struct buffer *output)
{
    AUTO_CLOSE int in = memfd_create("input", MFD_CLOEXEC), out = memfd_create("output", MFD_CLOEXEC);
    if (in < 0 || out < 0 || (input && pwrite(in, input->bytes, input->length, 0) < 0))
        return fail_errno("cannot run git");
    TRY(process_capture((char *const *)words, use_streams, &(struct streams){in, out}, output));
    lseek(out, 0, SEEK_SET);
    return descriptor_read(out, SIZE_MAX, output);
}

#define each_word(word, list)                                                                                \
    for (char *(word) = (list)->bytes; (word) < (list)->bytes + (list)->length; (word) += strlen(word) + 1)

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

// The making of a symlink is not recorded, so that goes by its time alone.
static bool was_written(const struct undo *undo, const char *path, bool needs_record)
{
    struct stat status;
    if (lstat(path, &status) < 0 || nanoseconds(status.st_ctim) < undo->began_ns ||
        text_equal(path, undo->refused + strlen(undo->top) + 1))
        return false;
    return S_ISLNK(status.st_mode) ||
           (S_ISREG(status.st_mode) && (!needs_record || intern_holds(&undo->written, path, strlen(path))));
}

static int list_written(const struct undo *undo, bool needs_record, struct buffer *written)
{
    AUTO_BUFFER struct buffer differing = {0};
    TRY(run_git(STRINGS("git", "diff-files", "--name-only", "--ignore-submodules", "-z"), NULL, &differing));
    TRY(run_git(STRINGS("git", "ls-files", "--others", "-z"), NULL, &differing));
    each_word(path, &differing) if (was_written(undo, path, needs_record))
        buffer_add(written, path, strlen(path) + 1);
    return 0;
}

// As "MODE ID STAGE\tPATH". An index of their own has git apply its filters, and stores no object.
static int identify(const struct undo *undo, const struct buffer *paths, struct buffer *entries)
{
    AUTO_FREE char *index = format_string("%s.undo", undo->lock);
    setenv("GIT_INDEX_FILE", index, true);
    int result =
        run_git(STRINGS("git", "update-index", "--add", "--info-only", "-z", "--stdin"), paths, entries);
    if (result == 0)
        result = run_git(STRINGS("git", "ls-files", "--stage", "-z"), NULL, entries);
    unsetenv("GIT_INDEX_FILE");
    unlink(index);
    return result;
}

static void remove_with_empty_parents(char *path)
{
    if (unlink(path) < 0)
        return;
    AUTO_FREE char *parent = copy_string(path);
    for (char *slash; (slash = strrchr(parent, '/'));) {
        *slash = '\0';
        if (rmdir(parent) < 0)
            return;
    }
}

// Of the files that were written since git began, those whose content the repository has.
static int list_checked_out(const struct undo *undo, bool needs_record, strings *paths)
{
    AUTO_BUFFER struct buffer written = {0}, entries = {0}, ids = {0}, answers = {0};
    TRY(list_written(undo, needs_record, &written));
    TRY(written.length ? identify(undo, &written, &entries) : 0);
    each_word(entry, &entries)
    {
        const char *id = strchrnul(entry, ' ') + 1;
        buffer_format(&ids, "%.*s\n", (int)strcspn(id, " "), id);
    }
    TRY(run_git(STRINGS("git", "cat-file", "--batch-check=%(objecttype)"), &ids, &answers));
    char *rest = answers.bytes;
    each_word(entry, &entries)
    {
        const char *type = strsep(&rest, "\n");
        if (type && text_equal(type, "blob") && strchr(entry, '\t'))
            strings_add(paths, strchr(entry, '\t') + 1);
    }
    return 0;
}

// Only what the repository has is removed, so an edit that somebody made meanwhile is not lost.
static int remove_written(const struct undo *undo)
{
    AUTO_STRINGS strings paths = {0};
    TRY(list_checked_out(undo, true, &paths));
    vector_each(path, &paths)
        remove_with_empty_parents(*path);
    return 0;
}

static void take_change(const cJSON *record, const char *line, void *context)
{
    struct undo *undo = context;
    if (record_time(record, "ts") < (long long)(undo->began_ns / 1000))
        return;
    undo->has_losses |= record_is(record, "loss", NULL) && json_count(record, "allowed", 0);
    AUTO_FREE char *path = json_raw_string(record, "target");
    if (!path || !path_is_within(path, undo->top))
        return;
    const char *name = path + strlen(undo->top);
    name += *name == '/';
    if (record_is(record, "file", "unlink"))
        buffer_add(&undo->removed, path, strlen(path) + 1);
    // A removal counts too, since only a sandbox's first write to a path is recorded.
    intern_add(&undo->written, name, strlen(name));
}

// git removes a file before it writes another version. The record tells those from what was missing before,
// and git's files from what others wrote meanwhile.
static int list_changes(struct undo *undo)
{
    AUTO_PLACE struct log_place place = {0};
    TRY(records_find_live(NULL, &place));
    place.own_changes = true;
    return records_visit(&place, true, &(struct log_visitor){take_change, undo});
}

static int restore_removed(const struct undo *undo)
{
    AUTO_BUFFER struct buffer missing = {0}, output = {0};
    struct stat status;
    each_word(path, &undo->removed) if (lstat(path, &status) < 0)
        buffer_add(&missing, path, strlen(path) + 1);
    return run_git(STRINGS("git", "checkout-index", "-z", "--stdin"), &missing, &output);
}

static int put_back(struct undo *undo)
{
    struct stat lock;
    AUTO_FREE char *git = path_parent(undo->lock);
    if (!undo->top || !path_is_within(undo->refused, undo->top) || stat(undo->lock, &lock) < 0)
        return fail_errno("cannot find %s", undo->lock);
    undo->began_ns = nanoseconds(lock.st_mtim);
    setenv("GIT_DIR", git, true);
    setenv("GIT_WORK_TREE", undo->top, true);
    unsetenv("GIT_INDEX_FILE");
    TRY(list_changes(undo));
    TRY(remove_written(undo));
    // Before the old versions are back, which would look the same.
    AUTO_STRINGS strings left = {0};
    int listed = list_checked_out(undo, false, &left);
    TRY(restore_removed(undo));
    TRY(listed);
    if (undo->has_losses)
        return fail(EIO, "the log has lost records of what it changed");
    return left.count ? fail(EIO, "%s was left, and may be git's", left.items[0]) : 0;
}

int checkout_put_back(const char *lock, const char *refused)
{
    struct undo undo = {getcwd(NULL, 0), lock, refused};
    int result = put_back(&undo);
    free(undo.top);
    buffer_free(&undo.removed);
    intern_free(&undo.written);
    return result;
}

int checkout_undo(const char *lock, const char *refused)
{
    if (!process_is_confined()) {
        say("picket starts this by itself, inside a sandbox; it is not for running by hand");
        return STATUS_AS_GIT_DIES;
    }
    if (checkout_put_back(lock, refused) < 0)
        say("git was stopped, as it may not change %s, and its other changes could not all be undone: %s; "
            "see "
            "`git status`",
            refused, error_message());
    else
        say("git was stopped, as it may not change %s, and its other changes were undone; run this command "
            "outside the sandbox",
            refused);
    unlink(lock);
    AUTO_BUFFER struct buffer output = {0};
    run_git(STRINGS("git", "update-index", "-q", "--unmerged", "--refresh"), NULL, &output);
    return STATUS_AS_GIT_DIES;
}
