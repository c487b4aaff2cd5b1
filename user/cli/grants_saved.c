// Grants that are kept for a user and a workspace.
#include "automaton/glob.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/grants.h"
#include "cli/preview.h"
#include "control/client.h"
#include "control/records.h"
#include "explain/grant_effect.h"
#include "host/process.h"
#include "policy/resolve.h"
#include "policy/workspace_store.h"

static void keep_latest_policy(const cJSON *record, const char *line, void *context)
{
    if (record_is(record, "sandbox", "start") || record_is(record, "sandbox", "reload"))
        json_copy_members(context, record, STRINGS("uid", "policy", "policyFile", "context"));
}

// From the daemon's memory or, once the sandbox has ended, from its log.
static int describe(const char *sandbox, struct grant_scope *scope, struct message *reply)
{
    int result = client_ask("describe", sandbox, reply);
    scope->is_live = result == 0;
    scope->sandbox = json_raw_string(reply->body, "id");
    if (result != -EREMOTE)
        return result;
    AUTO_PLACE struct log_place place = {0};
    TRY(records_find(sandbox, &place));
    scope->sandbox = copy_string(place.sandbox);
    struct log_visitor visitor = {keep_latest_policy, reply->body};
    TRY(records_visit(&(struct log_place){place.sandbox, .starts_called = place.sandbox}, false, &visitor));
    place.skips_bulk = true;
    return records_visit(&place, false, &visitor);
}

static int find_by_sandbox(const char *sandbox, struct grant_scope *scope)
{
    AUTO_MESSAGE struct message reply = {0};
    TRY(describe(sandbox, scope, &reply));
    // An attached sandbox may have no one user.
    long long uid = json_count(reply.body, "uid", -1);
    AUTO_FREE char *user = uid < 0 ? NULL : format_string("%lld", uid);
    TRY(identity_choose(user, &scope->identity));
    struct context *context = &scope->plan.context;
    TRY(context_from_json(json_member(reply.body, "context"), context));
    // What was special about that run says nothing of the next.
    context->is_dry_run = context->audits = false;
    strings_free(&context->kept);
    const cJSON *policy = json_member(reply.body, "policy");
    AUTO_FREE char *policy_file = json_raw_string(reply.body, "policyFile");
    return plan_load_document(&scope->plan, policy ? json_copy(policy) : json_object(), policy_file);
}

int grants_require_outside(void)
{
    AUTO_MESSAGE struct message reply = {0};
    // The daemon refuses this, and logs it like any other attempt to steer a sandbox.
    if (process_is_confined())
        client_ask("reload", NULL, &reply);
    return client_require_outside();
}

int grant_scope_find(const char *sandbox, const char *policy_file, const char *workspace,
                     struct grant_scope *scope)
{
    TRY(grants_require_outside());
    if (sandbox && (policy_file || workspace))
        return fail(EINVAL, "a sandbox has its own workspace and policy; name it or those, not both");
    if (sandbox)
        return find_by_sandbox(sandbox, scope);
    TRY(identity_choose(NULL, &scope->identity));
    scope->plan.context.uses_saved = true;
    return preview_load(&scope->identity, policy_file, workspace, &scope->plan);
}

int grant_scope_list_live(const struct grant_scope *scope, strings *ids)
{
    AUTO_MESSAGE struct message reply = {0};
    TRY(client_daemon_is_up() ? client_ask("list", NULL, &reply) : 0);
    json_each(sandbox, json_member(reply.body, "sandboxes")) {
        AUTO_FREE char *workspace = json_raw_string(sandbox, "workspace");
        if (workspace && text_equal(workspace, scope->plan.context.workspace) &&
            json_count(sandbox, "uid", -1) == scope->identity.uid &&
            !text_is_any(json_string(sandbox, "state", ""), STRINGS("ending", "expired")))
            strings_add(ids, json_string(sandbox, "id", ""));
    }
    if (scope->is_live)
        strings_add_unique(ids, scope->sandbox);
    return 0;
}

void grant_scope_free(struct grant_scope *scope)
{
    if (scope->identity.is_borrowed)
        identity_resume_own_rights();
    free(scope->identity.name);
    free(scope->identity.home);
    plan_free(&scope->plan);
    free(scope->sandbox);
}

char *grant_resolve(const cJSON *grant, const struct context *context,
                    const struct pk_tables_header *writable)
{
    AUTO_FREE char *entry = json_raw_string(grant, "target");
    if (!grant_is_about_files(grant_kind_of(grant)))
        return TAKE(entry);
    AUTO_PATTERN struct pattern pattern = pattern_split(entry, PATTERN_ALLOWING, context);
    if (!pattern.literal)
        return TAKE(entry);
    AUTO_FREE char *path = resolve_path(&(struct resolve_options){.writable = writable}, pattern.literal);
    AUTO_FREE char *quoted = glob_quote(path);
    return *pattern.wildcards ? path_join(quoted, pattern.wildcards) : TAKE(quoted);
}

// A saved path follows no symlink later, since any run in between may have planted one. So those that the
// user has made are followed now.
static int resolve_paths(struct plan *plan, cJSON *grants)
{
    plan_offer_scratch(plan);
    TRY(plan_compile(plan, NULL));
    json_each(grant, grants) {
        AUTO_FREE char *entry = grant_resolve(grant, &plan->context, plan->compiled.tables);
        json_set_string(grant, "target", entry);
    }
    return 0;
}

static void add_missing(cJSON **list, const cJSON *grants)
{
    json_each(grant, grants) {
        AUTO_FREE char *entry = json_raw_string(grant, "target");
        if (!grants_find(*list, grant_kind_of(grant), entry))
            grants_add(list, grant_kind_of(grant), entry, GRANT_SOURCE_SAVED);
    }
}

int grants_save(struct grant_scope *scope, cJSON *grants)
{
    struct plan *plan = &scope->plan;
    if (!plan->context.uses_saved)
        return fail(EINVAL,
                    "only what `run` starts takes saved grants, so add this to the policy of sandbox %s",
                    scope->sandbox);
    TRY(plan_check_workspace(plan));
    AUTO_STORE struct store store = {0};
    AUTO_JSON cJSON *record = NULL;
    TRY(resolve_paths(plan, grants));
    TRY(store_open_to_write(plan->context.home, &store));
    TRY(store_read(&store, plan->context.workspace, &record));
    json_free(&plan->context.grants);
    plan->context.grants = cJSON_DetachItemFromObjectCaseSensitive(record, "grants");
    add_missing(&plan->context.grants, grants);
    plan_offer_scratch(plan);
    TRY(plan_compile(plan, NULL));
    TRY(plan_add_ceiling(plan));
    json_each(grant, grants)
        TRY(grant_check_effect(plan, grant));
    return store_set(&store, plan->context.workspace, "grants", json_copy(plan->context.grants));
}

int grants_forget(const struct grant_scope *scope, const struct grant_filter *filter, cJSON *taken)
{
    const struct context *context = &scope->plan.context;
    AUTO_STORE struct store store = {0};
    AUTO_JSON cJSON *record = NULL;
    TRY(store_open(context->uses_saved ? context->home : NULL, &store));
    if (!store.path)
        return 0;
    store_close(&store);
    TRY(store_open_to_write(context->home, &store));
    int is_replaced = store_read(&store, context->workspace, &record);
    TRY(is_replaced);
    cJSON *saved = cJSON_DetachItemFromObjectCaseSensitive(record, "grants");
    grants_extract(saved, filter, taken);
    TRY(store_set(&store, context->workspace, "grants", saved));
    return is_replaced;
}
