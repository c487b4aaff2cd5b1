#include "playground/overlay/apply.h"

#include "base/error.h"
#include "base/terminal.h"
#include "cli/dry_runs.h"
#include "playground/overlay/show.h"

#define STATUS_CONFLICT 1
#define SHOWN_CONFLICTS 100

static int refuse(const struct dry_run *dry_run, const strings *conflicts)
{
    say("nothing was applied, because since dry run %s began:", dry_run_id(dry_run));
    for (size_t index = 0; index < conflicts->count && index < SHOWN_CONFLICTS; index++)
        print_line(stderr, "  %s", conflicts->items[index]);
    if (conflicts->count > SHOWN_CONFLICTS)
        print_line(stderr, "  and %zu more", conflicts->count - SHOWN_CONFLICTS);
    say("run it again, or merge by hand from `picket changes %s --diff`", dry_run_id(dry_run));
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
    AUTO_FREE char *counts = changes_count_in_words(dry_run.record);
    print_line(stdout, "applied dry run %s: %s", dry_run_id(&dry_run), counts);
    return 0;
}

const struct command command_apply = {
    .name = "apply",
    .operands = "SANDBOX",
    .summary = "Land a dry run's changes",
    .about =
        "If one of the same files has been edited, created or deleted since the dry run began, it names "
        "them, "
        "changes nothing and exits with 1. It follows no symlink, and carries no setuid bit, device or pipe. "
        "If it is interrupted, run it again to finish. Commands are not run again, so nothing but files "
        "lands.",
    .flags = FLAGS(DRY_RUN_USER_FLAG),
    .examples = EXAMPLES("picket apply k3f9x2m7q4"),
    .least_operands = 1,
    .most_operands = 1,
    .run = apply,
};
