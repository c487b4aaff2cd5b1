// Bringing what the user has saved for a workspace into a plan.
#include "base/error.h"
#include "base/files.h"
#include "policy/grants.h"
#include "policy/plan.h"
#include "policy/repository.h"
#include "policy/trust.h"

static int add_saved_grants(const struct store *store, strings *settled, struct context *context)
{
    AUTO_JSON cJSON *record = NULL;
    int is_replaced = store_read(store, context->workspace, &record);
    TRY(is_replaced);
    if (is_replaced && !strings_contain(settled, context->workspace))
        trust_say_replaced(strings_keep(settled, copy_string(context->workspace)));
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
    AUTO_STRINGS strings settled = {0};
    json_free(&plan->context.grants);
    TRY(store_open(plan->context.uses_saved ? plan->context.home : NULL, &store));
    return add_saved_grants(&store, &settled, &plan->context);
}

// With the symlinks that the user's shell went through. Returns a string to free.
static char *workspace_as_typed(const char *named)
{
    const char *current = getenv("PWD");
    if (!current || *current != '/' || (named && *named == '/'))
        return path_absolute(named ? named : ".");
    return named ? path_join(current, named) : copy_string(current);
}

int plan_load_workspace(struct plan *plan, const char *policy_file, const char *named)
{
    struct context *context = &plan->context;
    AUTO_STORE struct store store = {0};
    AUTO_STRINGS strings settled = {0};
    TRY(store_open(context->uses_saved ? context->home : NULL, &store));
    AUTO_FREE char *start = context->uses_saved && !policy_file ? realpath(named ? named : ".", NULL) : NULL;
    int trusted = start ? trust_load(&store, start, &settled, &plan->policy) : 0;
    TRY(trusted);
    plan->is_trusted = trusted;
    TRY(trusted ? plan_adopt_policy(plan, plan->policy.file) : plan_load_lazily(plan, policy_file));
    plan_choose_workspace(plan, named);
    TRY(add_saved_grants(&store, &settled, context));
    if (!start)
        return 0;
    AUTO_FREE char *as_typed = workspace_as_typed(named),
                   *nearest = trusted ? path_parent(plan->policy_file) : NULL;
    trust_say_untrusted(start, trusted ? nearest : repository_top(context), &settled);
    trust_say_bypassed(&store, as_typed, start);
    return 0;
}
