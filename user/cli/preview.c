#include "cli/preview.h"

#include "base/error.h"
#include "base/files.h"
#include "host/process.h"
#include "launch/launch.h"

int preview_load(const struct identity *identity, const char *policy_file, const char *workspace,
                 struct plan *plan)
{
    if (plan->context.uses_saved && process_is_confined()) {
        say("saved grants and a trusted picket.json are left out, as no sandbox can read what is saved");
        plan->context.uses_saved = false;
    }
    plan_use_environment(plan, identity->home, getenv("PATH"));
    TRY(plan_load_workspace(plan, policy_file, workspace));
    profiles_parse_all(&plan->profiles);
    plan_use_variables(plan, NULL, NULL);
    plan->context.client = process_link(getpid(), "exe");
    return 0;
}

int preview_plan(const char *policy_file, const char *workspace, struct plan *plan)
{
    struct identity identity = {0};
    TRY(identity_choose(NULL, &identity));
    TRY(preview_load(&identity, policy_file, workspace, plan));
    plan_offer_scratch(plan);
    // In a sandbox, a search would be refused and logged at every secret.
    plan->facts.is_searched = process_is_confined();
    TRY(plan_compile(plan, NULL));
    if (!process_is_confined())
        TRY(discover_destinations(plan, &identity));
    return plan_add_ceiling(plan);
}
