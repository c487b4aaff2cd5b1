#include "changes/apply.h"

#include "base/error.h"
#include "base/terminal.h"
#include "changes/journal.h"
#include "changes/show.h"
#include "cli/dry_runs.h"

#define STATUS_CONFLICT 1
#define SHOWN_FILES 100

void dry_run_print_files(const strings *lines)
{
    for (size_t index = 0; index < lines->count && index < SHOWN_FILES; index++)
        print_line(stderr, "  %s", lines->items[index]);
    if (lines->count > SHOWN_FILES)
        print_line(stderr, "  and %zu more", lines->count - SHOWN_FILES);
}

static int refuse(const struct dry_run *dry_run, const strings *conflicts)
{
    const char *id = dry_run_id(dry_run);
    bool is_partial = journal_has_applied_any(dry_run->directory, dry_run->record);
    if (is_partial)
        say("dry run %s is partly applied, and cannot be finished, because since it began:", id);
    else
        say("nothing was applied, because since dry run %s began:", id);
    dry_run_print_files(conflicts);
    if (!is_partial)
        say("run it again, or merge by hand from `picket changes %s --diff`", id);
    else if (journal_lacks_backups(dry_run->record))
        say("`picket discard %s` leaves your files as they are, and saves those that were not applied", id);
    else
        say("`picket discard %s` puts your files back, and keeps these edits", id);
    return STATUS_CONFLICT;
}

static int apply(const struct invocation *invocation)
{
    AUTO_IDENTITY struct identity user = {0};
    AUTO_DRY_RUN struct dry_run dry_run = {0};
    AUTO_CHANGES changes list = {0};
    AUTO_STRINGS strings conflicts = {0};
    TRY(dry_run_open_named(invocation, &user, &dry_run));
    TRY(changes_load(&dry_run, &list));
    int result = changes_apply(&dry_run, &list, &conflicts);
    if (conflicts.count)
        return refuse(&dry_run, &conflicts);
    TRY(result);
    AUTO_FREE char *counts = changes_format_counts(dry_run.record);
    print_line(stdout, "applied dry run %s: %s", dry_run_id(&dry_run), counts);
    fflush(stdout);
    if (dry_run_discard(&dry_run) < 0)
        say("warning: %s", error_message());
    return 0;
}

const struct command command_apply = {
    .name = "apply",
    .operands = "SANDBOX",
    .summary = "Apply a dry run's changes to the real files",
    .about = "If any of the same files was edited, created or deleted since the dry run began, apply lists "
             "the conflicts, changes nothing and exits with 1. It follows no symlink, and copies no setuid "
             "bit, device or pipe. If it is interrupted, run it again to finish, or run `picket discard` to "
             "restore your files. Only files are applied: no command is run again.",
    .flags = FLAGS(DRY_RUN_USER_FLAG),
    .examples = EXAMPLES("picket apply k3f9x2m7q4"),
    .run = apply,
};
