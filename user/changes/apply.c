// An apply is a transaction. It backs up what it will replace or remove, puts each new file in place whole,
// and commits once all are on disk. Until then both versions of every file are kept.
#include "changes/apply.h"

#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file_copy.h"
#include "base/progress.h"
#include "changes/step.h"

// Marks a directory as made by this apply. Its times cannot show that, so any value but 0 will do.
#define DIRECTORY_STAMP 1
// The finest that NTFS and SMB keep.
#define TIME_STEP_NS 100
#define CREATE_FLAGS (O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC)

static volatile sig_atomic_t is_interrupted;

static void note_interruption(int signal)
{
    is_interrupted = true;
}

// Lets an interrupted apply report its state. A second signal kills it at once.
static void catch_interruptions(void)
{
    static const int caught[] = {SIGHUP, SIGINT, SIGTERM};
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = SA_RESTART | SA_RESETHAND},
                     before;
    for (size_t index = 0; index < ARRAY_LENGTH(caught); index++)
        if (sigaction(caught[index], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(caught[index], &action, NULL);
}

static int show_progress(const char *work, const struct change *change)
{
    if (progress_is_due())
        progress_show("%s: %s", work, change->path);
    return is_interrupted ? fail(EINTR, "interrupted") : 0;
}

// `old` is the file whose owner and extended attributes it takes.
static int fill(const struct step *step, int old, int to)
{
    if (to < 0)
        return fail_errno("cannot create a file");
    AUTO_CLOSE int from = change_open(step->journal->dry_run, step->change);
    TRY(from);
    TRY(file_copy_content(from, to));
    file_copy_attributes(old, to);
    futimens(to, (struct timespec[]){step->time, step->time});
    return content_set_mode(to, step->change->new_mode & ACCESSPERMS);
}

static int open_old(const struct step *step)
{
    return openat(step->parent, step->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

static int stage(const struct step *step)
{
    if (S_ISLNK(step->change->new_mode)) {
        AUTO_CLOSE int from = change_open(step->journal->dry_run, step->change);
        TRY(from);
        AUTO_FREE char *target = content_read_link(from);
        return !target || symlinkat(target, step->parent, step->journal->staged) < 0
                   ? fail_errno("cannot make a symlink")
                   : 0;
    }
    AUTO_CLOSE int old = open_old(step);
    AUTO_CLOSE int to = openat(step->parent, step->journal->staged, CREATE_FLAGS, 0600);
    return fill(step, old, to);
}

// Copying can take long enough for somebody to save the file.
static int check_unchanged(const struct step *step)
{
    struct stat now;
    TRY(content_stat(step->change->path, &now));
    bool is_same = now.st_ino == step->now.st_ino && content_stamp(&now) == content_stamp(&step->now);
    return is_same ? 0 : fail(EAGAIN, "it was changed just now");
}

static int note_new_file(const struct step *step, int at, const char *name)
{
    struct stat status;
    if (fstatat(at, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return fail_errno("cannot examine its copy");
    journal_note(step->journal, step->change)->new_stamp = content_loosen_stamp(content_stamp(&status));
    return journal_save_note(step->journal, step->change);
}

static int replace_by_rename(const struct step *step)
{
    TRY(stage(step));
    TRY(note_new_file(step, step->parent, step->journal->staged));
    TRY(check_unchanged(step));
    return step_rename(step, step->parent, step->journal->staged);
}

static int recreate(const struct step *step)
{
    TRY(check_unchanged(step));
    TRY(step_vacate(step));
    AUTO_CLOSE int old = backup_open(step->journal, step->change);
    AUTO_CLOSE int to = openat(step->parent, step->name, CREATE_FLAGS, 0600);
    TRY(fill(step, old, to));
    return note_new_file(step, to, "");
}

// An undo puts back secrets such as .env, which a sandbox could read under any name but their own.
static int replace_unseen(const struct step *step)
{
    AUTO_CLOSE int unnamed = openat(step->parent, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (unnamed < 0)
        return errno == EOPNOTSUPP ? recreate(step) : fail_errno("cannot create a file");
    AUTO_CLOSE int old = open_old(step);
    TRY(fill(step, old, unnamed));
    TRY(note_new_file(step, unnamed, ""));
    TRY(check_unchanged(step));
    return step_link(step, unnamed);
}

static int rewrite(const struct step *step)
{
    journal_note(step->journal, step->change)->is_rewritten = true;
    TRY(journal_save_note(step->journal, step->change));
    if (backup_is_link_to(step->journal, step->change, &step->now))
        TRY(backup_detach(step->journal, step->change));
    AUTO_CLOSE int from = change_open(step->journal->dry_run, step->change);
    return step_rewrite(step, from);
}

static int make_directory(const struct step *step)
{
    journal_note(step->journal, step->change)->new_stamp = DIRECTORY_STAMP;
    TRY(journal_save_note(step->journal, step->change));
    return mkdirat(step->parent, step->name, S_IRWXU) < 0 ? fail_errno("cannot make the directory") : 0;
}

static int put(const struct step *step)
{
    if (S_ISDIR(step->change->new_mode))
        return make_directory(step);
    bool may_be_secret = step->journal->dry_run->kind == RUN_UNDO && S_ISREG(step->change->new_mode);
    int result = may_be_secret ? replace_unseen(step) : replace_by_rename(step);
    if (result < 0)
        unlinkat(step->parent, step->journal->staged, 0);
    // A setuid file is never rewritten, as no change has such a mode.
    bool can_rewrite =
        S_ISREG(step->now.st_mode) && step->now.st_mode == (step->change->new_mode & (S_IFMT | ACCESSPERMS));
    return can_rewrite && (result == -EACCES || result == -EPERM) ? rewrite(step) : result;
}

static int clear(const struct step *step)
{
    if (!journal_note(step->journal, step->change)->is_moved)
        return step_remove(step);
    AUTO_FREE char *backup = backup_name(step->journal, step->change);
    return renameat(step->parent, step->name, step->journal->directory, backup) < 0
               ? fail_errno("cannot remove it")
               : 0;
}

// The host's file is looked at once more, since an apply can take a while.
static int take_step(struct step step, int (*act)(const struct step *))
{
    const struct change *change = step.change;
    TRY(show_progress("applying", change));
    enum change_state state = change_state_of(step.journal, change, &step.now);
    if (state == CHANGE_STATE_IN_CONFLICT)
        return fail(EAGAIN, "%s %s just now", change->path, error_message());
    if (state == CHANGE_STATE_DONE ||
        (act == clear ? state == CHANGE_STATE_CLEARED : S_ISDIR(step.now.st_mode)))
        return 0;
    int result = step_act(&step, act);
    return result < 0 ? fail(-result, "%s: %s", change->path, error_message()) : 0;
}

struct dated {
    __int128 written; // In nanoseconds. A modification time can be set to anything.
    size_t index;
};

static int compare_dates(const void *one, const void *other)
{
    const struct dated *first = one, *second = other;
    return (first->written > second->written) - (first->written < second->written);
}

static __int128 written_ns(const struct dry_run *dry_run, const struct change *change)
{
    const struct snapshot_entry *kept = snapshot_find(&dry_run->after, change->path, NULL);
    if (kept)
        return (int64_t)kept->modified_ns;
    AUTO_CLOSE int file = change_open(dry_run, change);
    struct stat status = {0};
    if (file >= 0)
        fstat(file, &status);
    return (__int128)status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
}

// Build tools compare times, so each new file must be newer than anything built on the host meanwhile, and
// the new files must keep their order from the dry run. Returns a time for each change, in an array to free.
static struct timespec *choose_times(const struct journal *journal)
{
    size_t count = journal->list->count;
    AUTO_FREE struct dated *dates = allocate(count * sizeof *dates);
    for (size_t index = 0; index < count; index++) {
        const struct change *change = &journal->list->items[index];
        dates[index] =
            (struct dated){S_ISREG(change->new_mode) ? written_ns(journal->dry_run, change) : 0, index};
    }
    qsort(dates, count, sizeof *dates, compare_dates);
    struct timespec *times = allocate(count * sizeof *times);
    uint64_t time = clock_ns(CLOCK_REALTIME);
    for (size_t rank = 0; rank < count; rank++) {
        if (rank && dates[rank - 1].written != dates[rank].written)
            time += TIME_STEP_NS;
        times[dates[rank].index] =
            (struct timespec){(time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND)};
    }
    return times;
}

// Whether the old file has to go before a new one can come, at its own path or at one above.
static bool is_in_the_way(const struct journal *journal, const struct change *change)
{
    while (change && !change->new_mode) {
        AUTO_FREE char *parent = path_parent(change->path);
        change = changes_find(journal->list, parent);
    }
    return change && change->old_mode &&
           (S_ISDIR(change->old_mode) != S_ISDIR(change->new_mode) ||
            journal_note(journal, change)->is_moved);
}

// Removals come last, so that what has moved is always under one of its names.
static int write_changes(struct journal *journal)
{
    const changes *list = journal->list;
    AUTO_FREE struct timespec *times = choose_times(journal);
    for (size_t index = list->count; index-- > 0;)
        if (is_in_the_way(journal, &list->items[index]))
            TRY(take_step((struct step){journal, &list->items[index]}, clear));
    vector_each(change, list)
        if (change->new_mode)
            TRY(take_step((struct step){journal, change, .time = times[change - list->items]}, put));
    vector_each(change, list)
        if (!change->new_mode && !S_ISDIR(change->old_mode))
            TRY(take_step((struct step){journal, change}, clear));
    TRY(steps_sync(journal));
    return journal_enter(journal, APPLY_COMMITTED);
}

static int back_up(struct journal *journal)
{
    TRY(journal_enter(journal, APPLY_BACKING_UP));
    vector_each(change, journal->list) {
        TRY(show_progress("backing up", change));
        struct stat now;
        if (!change->old_mode || S_ISDIR(change->old_mode))
            continue;
        enum change_state state = change_state_of(journal, change, &now);
        if (state == CHANGE_STATE_IN_CONFLICT)
            return fail(EAGAIN, "%s %s just now", change->path, error_message());
        if (state == CHANGE_STATE_AS_BEFORE)
            TRY(backup_make(journal, change));
    }
    // This also flushes the layers and the change set, which have not been synced yet.
    if (syncfs(journal->directory) < 0)
        return fail_errno("cannot write %s to disk", journal->dry_run->directory);
    return journal_enter(journal, APPLY_WRITING);
}

// A dry run keeps the group bit that a directory has, or took from its parent.
static int set_directory_mode(const struct journal *journal, const struct change *change)
{
    AUTO_CLOSE int directory = content_force_open(change->path, O_PATH | O_DIRECTORY);
    TRY(directory);
    struct stat status;
    if (fstat(directory, &status) < 0)
        return fail_errno("cannot examine it");
    mode_t mode = journal->dry_run->kind == RUN_DRY
                      ? (change->new_mode & ~(S_ISUID | S_ISGID)) | (status.st_mode & S_ISGID)
                      : change->new_mode;
    return status.st_mode == mode ? 0 : content_set_mode(directory, mode);
}

static int finish_directory(const struct journal *journal, const struct change *change)
{
    if (S_ISDIR(change->new_mode))
        return set_directory_mode(journal, change);
    struct step step = {journal, change};
    bool is_due = !change->new_mode && S_ISDIR(change->old_mode) &&
                  content_stat(change->path, &step.now) == 0 && S_ISDIR(step.now.st_mode);
    return is_due ? step_act(&step, step_remove) : 0;
}

// These steps come after the commit because they are hard to undo, and hold nobody's content.
static int finish_directories(const struct journal *journal)
{
    for (size_t index = journal->list->count; index-- > 0;) {
        const struct change *change = &journal->list->items[index];
        int result = finish_directory(journal, change);
        if (step_may_work_later(result))
            return fail(-result, "%s: %s", change->path, error_message());
        if (result < 0 && result != -ENOENT)
            say("warning: %s stays as it is: %s", change->path, error_message());
    }
    return 0;
}

static int check(const struct journal *journal, strings *conflicts)
{
    const changes *list = journal->list;
    vector_each(change, list) {
        // An undo's hashes were taken just now.
        if (!*change->hash || journal->dry_run->kind != RUN_DRY)
            continue;
        AUTO_CLOSE int file = change_open(journal->dry_run, change);
        if (!content_has_hash(file, change->hash)) {
            progress_clear();
            return fail(EINVAL,
                        "the dry run's copy of %s is not the one that it listed, so it can only be discarded",
                        change->path);
        }
        if (progress_is_due())
            progress_show("checking the dry run's files: %zu of %zu", (size_t)(change - list->items),
                          list->count);
    }
    changes_list_conflicts(journal, conflicts);
    return conflicts->count ? fail(EEXIST, "files have changed since the dry run began") : 0;
}

static int run_phases(struct journal *journal)
{
    catch_interruptions();
    if (journal->phase < APPLY_WRITING)
        TRY(back_up(journal));
    if (journal->phase < APPLY_COMMITTED)
        TRY(write_changes(journal));
    return finish_directories(journal);
}

static int explain_failure(const struct journal *journal, int result)
{
    const char *id = dry_run_id(journal->dry_run);
    if (journal->dry_run->kind == RUN_UNDO)
        return fail(-result, "%s; %s, and the same command %s", error_message(),
                    journal->phase < APPLY_WRITING ? "nothing was undone" : "the undo is partly done",
                    journal->phase < APPLY_WRITING ? "tries again" : "finishes it");
    if (journal->phase == APPLY_COMMITTED)
        return fail(-result, "%s; every file is applied, and `picket apply %s` finishes the directories",
                    error_message(), id);
    if (journal_lacks_backups(journal->dry_run->record))
        return fail(-result, "%s; the dry run is partly applied, and `picket apply %s` finishes it",
                    error_message(), id);
    if (journal->phase < APPLY_WRITING)
        return fail(-result, "%s; nothing was applied, and `picket apply %s` tries again", error_message(),
                    id);
    return fail(
        -result,
        "%s; the dry run is partly applied: `picket apply %s` finishes it, and `picket discard %s` puts "
        "your files back",
        error_message(), id, id);
}

int changes_apply(struct dry_run *dry_run, const changes *list, strings *conflicts)
{
    AUTO_JOURNAL struct journal journal = {0};
    TRY(journal_open(dry_run, list, &journal));
    if (journal.phase == APPLY_UNDOING)
        return fail(EINVAL, "%s %s is partly discarded, and `picket discard %s` finishes that",
                    run_kind_noun(dry_run->kind), dry_run_id(dry_run), dry_run_id(dry_run));
    int result = steps_clean_up(&journal);
    if (result == 0 && journal.phase < APPLY_COMMITTED)
        TRY(check(&journal, conflicts));
    if (result == 0)
        result = run_phases(&journal);
    progress_clear();
    return result < 0 ? explain_failure(&journal, result) : 0;
}
