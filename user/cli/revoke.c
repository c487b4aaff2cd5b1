#include "base/error.h"
#include "base/terminal.h"
#include "cli/grant_flags.h"
#include "cli/grants.h"
#include "cli/preview.h"

// Appends them to `all`.
static void print_taken(const char *subject, const char *name, const cJSON *taken, cJSON *all)
{
    json_each(grant, taken) {
        bool lingers = text_equal(subject, "sandbox") && grant_kind_of(grant)->needs_start;
        print_line(stdout, "%s %s: revoked %s %s%s", subject, name, json_string(grant, "kind", ""),
                   json_string(grant, "target", ""),
                   lingers ? ", but its processes keep their environment" : "");
        json_append(all, json_copy(grant));
    }
}

// A failure in one sandbox must not leave the grant to the others.
static int revoke_live(const struct grant_scope *scope, const struct grant_filter *filter, cJSON *all)
{
    AUTO_STRINGS strings live = {0};
    TRY(grant_scope_list_live(scope, &live));
    size_t failures = 0;
    vector_each(id, &live) {
        struct grant_filter own = *filter;
        own.only_saved |= scope->sandbox && !text_equal(*id, scope->sandbox);
        AUTO_JSON cJSON *taken = json_array();
        if (grants_take_live(*id, &own, taken) < 0) {
            say("sandbox %s keeps its grants: %s", *id, error_message());
            failures++;
        }
        print_taken("sandbox", *id, taken, all);
    }
    return failures ? fail(EAGAIN, "not all was revoked; try again, or end that with `picket stop`") : 0;
}

static int check_all_found(const struct grant_scope *scope, cJSON *wanted, const cJSON *all)
{
    AUTO_JSON cJSON *found = json_array();
    grants_extract(wanted, &(struct grant_filter){all, .context = &scope->plan.context}, found);
    if (!json_first(wanted))
        return 0;
    AUTO_FREE char *flags = grants_to_flags(wanted);
    return fail(ENOENT,
                "there is no grant%s in %s; `picket check --effective` lists the saved ones, and `picket ps "
                "--json` the live ones",
                flags, scope->plan.context.workspace);
}

static int revoke_grants(const struct invocation *invocation)
{
    AUTO_JSON cJSON *wanted = NULL, *saved = json_array(), *all = json_array();
    TRY(grants_read_flags(invocation, NULL, &wanted));
    if (!wanted != has_flag(invocation, "all"))
        return fail(EINVAL, "say what to revoke, either with --all or with " GRANT_FLAG_NAMES);
    AUTO_GRANT_SCOPE struct grant_scope scope = {0};
    TRY(grant_scope_find(operand(invocation, 0), NULL, flag_value(invocation, "workspace"), &scope));
    const char *workspace = scope.plan.context.workspace;
    struct grant_filter filter = {wanted, has_flag(invocation, "save"), &scope.plan.context};
    int was_replaced = grants_forget(&scope, &filter, saved);
    TRY(was_replaced);
    if (was_replaced)
        print_line(stdout, "workspace %s: forgot what was saved for the directory that was there", workspace);
    print_taken("workspace", workspace, saved, all);
    TRY(revoke_live(&scope, &filter, all));
    if (!wanted && !all->child && !was_replaced)
        print_line(stdout, "workspace %s has no grants", workspace);
    return check_all_found(&scope, wanted, all);
}

const struct command command_revoke = {
    .name = "revoke",
    .operands = "[SANDBOX]",
    .summary = "Take grants back",
    .about =
        "Removes a grant that was saved for the workspace, and ends it in the workspace's live sandboxes, "
        "whether it came from `allow` or from a flag of `run`. If SANDBOX is named, the others lose only "
        "what was saved. Files that are open stay open.",
    .flags = FLAGS(GRANT_FLAGS("revoke"), {"all", NULL, "revoke every grant"},
                   {"save", NULL, "revoke only what was saved"}, WORKSPACE_FLAG),
    .examples = EXAMPLES("picket revoke --read ~/shared", "picket revoke build-7 --connect example.com:443",
                         "picket revoke --all"),
    .run = revoke_grants,
};
