#include "cli/preview.h"

#include "base/error.h"
#include "base/files.h"
#include "host/process.h"
#include "launch/identity.h"

int preview_plan(const char *policy_file, const char *workspace, struct plan *plan)
{
    CLEANUP(identity_free) struct identity identity = {0};
    TRY(identity_choose(NULL, &identity));
    TRY(plan_load(plan, policy_file));
    plan_use_environment(plan, identity.home, getenv("PATH"));
    plan_choose_workspace(plan, workspace);
    plan->context.client = process_link(getpid(), "exe");
    plan_offer_scratch(plan);
    TRY(plan_compile(plan, NULL));
    return plan_add_ceiling(plan);
}

char *preview_start_directory(const struct plan *plan)
{
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!current || *current != '/' || plan_hides(plan, current))
        return copy_string(plan->context.workspace);
    struct verdict verdict = query_path(plan_rules(plan), current, PK_KIND_DIRECTORY, false);
    bool is_listed = verdict.class == PK_ALLOWED && verdict.rule >= plan->compiled.tables->first_policy_rule;
    return is_listed || path_is_within(current, plan->context.workspace)
               ? TAKE(current)
               : copy_string(plan->context.workspace);
}
