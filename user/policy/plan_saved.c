// Bringing what the user has saved for a workspace into a plan.
#include "base/error.h"
#include "base/text.h"
#include "policy/grants.h"
#include "policy/plan.h"
#include "policy/workspace_store.h"

static int add_saved_grants(const struct store *store, struct context *context)
{
    AUTO_JSON cJSON *record = NULL;
    int is_replaced = store_read(store, context->workspace, &record);
    TRY(is_replaced);
    if (is_replaced) {
        AUTO_FREE char *word = text_for_shell(context->workspace);
        say("what was saved for %s is not used, as another directory has taken its place; to forget it: "
            "picket revoke --all --workspace %s",
            context->workspace, word);
    }
    json_each(grant, json_member(record, "grants")) {
        AUTO_FREE char *entry = json_raw_string(grant, "target");
        if (grant_kind_of(grant))
            grants_add(&context->grants, grant_kind_of(grant), entry, GRANT_SOURCE_SAVED);
    }
    return 0;
}

int plan_renew_grants(struct plan *plan)
{
    AUTO_STORE struct store store = {0};
    json_free(&plan->context.grants);
    TRY(store_open(plan->context.uses_saved ? plan->context.home : NULL, &store));
    return add_saved_grants(&store, &plan->context);
}

int plan_load_workspace(struct plan *plan, const char *policy_file, const char *named)
{
    AUTO_STORE struct store store = {0};
    TRY(store_open(plan->context.uses_saved ? plan->context.home : NULL, &store));
    TRY(plan_load_lazily(plan, policy_file));
    plan_choose_workspace(plan, named);
    return add_saved_grants(&store, &plan->context);
}
