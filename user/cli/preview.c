#include "cli/preview.h"

#include "base/error.h"
#include "base/files.h"
#include "host/process.h"
#include "launch/launch.h"

int preview_plan(const char *policy_file, const char *workspace, struct plan *plan)
{
    struct identity identity = {0};
    TRY(identity_choose(NULL, &identity));
    TRY(plan_load(plan, policy_file));
    plan_use_environment(plan, identity.home, getenv("PATH"));
    plan_use_variables(plan, NULL, NULL);
    plan_choose_workspace(plan, workspace);
    plan->context.client = process_link(getpid(), "exe");
    plan_offer_scratch(plan);
    // In a sandbox, a search would be refused and logged at every secret.
    plan->facts.is_searched = process_is_confined();
    TRY(plan_compile(plan, NULL));
    if (!process_is_confined())
        TRY(discover_destinations(plan, &identity));
    return plan_add_ceiling(plan);
}
