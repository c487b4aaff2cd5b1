#include "changes/undo.h"

#include "base/error.h"
#include "changes/apply.h"
#include "changes/checkpoint.h"
#include "changes/step.h"

#define RETIRED_JOURNAL "applied"

// The plan has them open already, as no file in them can be looked at otherwise.
static void open_closed_directories(const changes *list)
{
    vector_each(change, list) {
        struct stat now;
        if (!S_ISDIR(change->old_mode) || content_stat(change->path, &now) < 0 || !S_ISDIR(now.st_mode) ||
            now.st_mode == change->old_mode || (now.st_mode | S_IRUSR | S_IXUSR) != change->old_mode)
            continue;
        AUTO_CLOSE int directory = content_open(change->path, O_PATH | O_DIRECTORY);
        content_set_mode(directory, change->old_mode);
    }
}

static int apply(struct dry_run *run, changes *list, strings *conflicts)
{
    TRY(changes_hash(run, list));
    if (journal_phase(run->directory) == APPLY_NOT_BEGUN)
        open_closed_directories(list);
    return changes_apply(run, list, conflicts);
}

// The journal's backups can go, as the first snapshot has the same files.
static int finish(struct dry_run *run)
{
    json_set_count(run->record, "status", 0);
    TRY(dry_run_save(run));
    AUTO_FREE char *retired = path_join(run->directory, RETIRED_JOURNAL);
    if (journal_retire(run->directory, retired) < 0)
        say("warning: %s", error_message());
    return 0;
}

int undo_begin(struct undo *undo)
{
    struct dry_run *run = &undo->run;
    TRY(snapshot_save(&run->before, CHECKPOINT_BEFORE, NULL, NULL));
    TRY(snapshot_save(&run->after, CHECKPOINT_AFTER, NULL, NULL));
    checkpoint_give_id(run);
    TRY(dry_run_save(run));
    AUTO_STRINGS strings conflicts = {0};
    int result = apply(run, &undo->list, &conflicts);
    if (conflicts.count)
        return fail(EAGAIN, "nothing was undone, as %s just now; the same command tries again",
                    *conflicts.items);
    return result < 0 ? result : finish(run);
}

int undo_resume(struct dry_run *run)
{
    AUTO_CHANGES changes list = {0};
    AUTO_STRINGS strings conflicts = {0};
    TRY(changes_load(run, &list));
    int result = apply(run, &list, &conflicts);
    // A step that can never work must not stand in the way of undoing other paths.
    if (result < 0 && (result == -EINTR || result == -EINVAL || step_may_work_later(result)))
        return result;
    TRY(finish(run));
    return result < 0;
}

void undo_free(struct undo *undo)
{
    struct dry_run *run = &undo->run;
    AUTO_FREE char *cause = copy_string(error_message());
    if (run->directory && !json_member(run->record, "status") &&
        journal_phase(run->directory) < APPLY_WRITING)
        dry_run_discard(run);
    error_set("%s", cause);
    dry_run_close(run);
    changes_free(&undo->list);
    strings_free(&undo->overwritten);
    strings_free(&undo->left);
}
