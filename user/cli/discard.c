#include "base/error.h"
#include "base/terminal.h"
#include "cli/dry_runs.h"

static int discard(const struct invocation *invocation)
{
    AUTO_IDENTITY struct identity user = {0};
    AUTO_DRY_RUN struct dry_run dry_run = {0};
    TRY(dry_run_open_named(invocation, &user, &dry_run));
    TRY(dry_run_discard(&dry_run));
    print_line(stdout, "discarded dry run %s%s", dry_run_id(&dry_run),
               json_is_true(dry_run.record, "applying") ? "; what an interrupted apply had landed stays"
                                                        : "");
    return 0;
}

const struct command command_discard = {
    .name = "discard",
    .operands = "SANDBOX",
    .summary = "Drop a dry run's changes",
    .about = "Its events stay in the log.",
    .flags = FLAGS(DRY_RUN_USER_FLAG),
    .examples = EXAMPLES("picket discard k3f9x2m7q4"),
    .least_operands = 1,
    .most_operands = 1,
    .run = discard,
};
