#include "base/error.h"
#include "base/terminal.h"
#include "changes/apply.h"
#include "changes/journal.h"
#include "cli/dry_runs.h"

// A committed apply cannot be undone, only finished.
static int finish_apply(struct dry_run *dry_run, const char **outcome)
{
    AUTO_CHANGES changes list = {0};
    AUTO_STRINGS strings conflicts = {0};
    *outcome = "; its apply had already written every file, and they stay";
    TRY(changes_load(dry_run, &list));
    return changes_apply(dry_run, &list, &conflicts);
}

// Prints what was left or recovered now: once the dry run is removed, no command can show it.
static int undo_apply(struct dry_run *dry_run, const char **outcome)
{
    AUTO_UNDO_RESULT struct undo_result undone = {0};
    TRY(changes_undo(dry_run, &undone));
    bool lacks_backups = journal_lacks_backups(dry_run->record);
    if (undone.left.count)
        say("these are left as they are:");
    dry_run_print_files(&undone.left);
    if (undone.recovered)
        say("%s are saved in %s",
            lacks_backups ? "the files that were not applied"
                          : "the earlier files that could not be put back",
            undone.recovered);
    *outcome = lacks_backups                           ? "; what an interrupted apply had written stays"
               : undone.left.count || undone.recovered ? "; the rest of its interrupted apply is undone"
                                                       : "; its interrupted apply is undone";
    return 0;
}

static int discard(const struct invocation *invocation)
{
    AUTO_IDENTITY struct identity user = {0};
    AUTO_DRY_RUN struct dry_run dry_run = {0};
    const char *outcome = "";
    TRY(dry_run_open_named(invocation, &user, &dry_run));
    if (journal_phase(dry_run.directory) == APPLY_COMMITTED)
        TRY(finish_apply(&dry_run, &outcome));
    else if (journal_has_applied_any(dry_run.directory, dry_run.record))
        TRY(undo_apply(&dry_run, &outcome));
    TRY(dry_run_discard(&dry_run));
    print_line(stdout, "discarded dry run %s%s", dry_run_id(&dry_run), outcome);
    return 0;
}

const struct command command_discard = {
    .name = "discard",
    .operands = "SANDBOX",
    .summary = "Discard a dry run's changes",
    .about = "If `picket apply` was interrupted, this restores your files, and keeps any that you have "
             "edited since. The dry run's events stay in the log.",
    .flags = FLAGS(DRY_RUN_USER_FLAG),
    .examples = EXAMPLES("picket discard k3f9x2m7q4"),
    .run = discard,
};
