#include "base/clock.h"
#include "base/error.h"
#include "base/terminal.h"
#include "cli/flags.h"
#include "cli/grant_flags.h"
#include "cli/grants.h"
#include "cli/preview.h"
#include "control/client.h"
#include "explain/grant_effect.h"

#define DEFAULT_DURATION_MS (3600 * 1000LL)

static int allow_for_good(struct grant_scope *scope, cJSON *grants)
{
    AUTO_STRINGS strings live = {0};
    TRY(grants_save(scope, grants));
    json_each(grant, grants)
        print_line(stdout, "saved for %s: %s %s", scope->plan.context.workspace,
                   json_string(grant, "kind", ""), json_string(grant, "target", ""));
    fflush(stdout);
    grants_say_needless(&scope->plan, grants);
    TRY(grant_scope_list_live(scope, &live));
    vector_each(id, &live) {
        bool has_all = true;
        json_each(grant, grants)
            if (grants_give_live(*id, grant) < 0) {
                say("sandbox %s does not get it: %s", *id, error_message());
                has_all = false;
            }
        if (has_all)
            print_line(stdout, "sandbox %s has it from now on", *id);
    }
    return 0;
}

// What to run instead, as a hint may be pasted after its sandbox has ended.
static int refuse_as_ended(const struct grant_scope *scope, const cJSON *grants)
{
    AUTO_FREE char *flags = grants_to_flags(grants),
                   *workspace = text_for_shell(scope->plan.context.workspace);
    if (!scope->sandbox)
        return fail(
            ESRCH,
            "no sandbox is running in %s; to allow that in later runs: picket allow --save --workspace %s%s",
            scope->plan.context.workspace, workspace, flags);
    if (!scope->plan.context.uses_saved)
        return fail(ESRCH, "sandbox %s has ended; add that to the policy of the next", scope->sandbox);
    return fail(ESRCH, "sandbox %s has ended; to allow that in later runs: picket allow %s --save%s",
                scope->sandbox, scope->sandbox, flags);
}

static int choose_sandbox(const struct invocation *invocation, const cJSON *grants, char **id)
{
    const char *named = operand(invocation, 0);
    AUTO_MESSAGE struct message reply = {0};
    if (named && !has_flag(invocation, "workspace") && client_ask("describe", named, &reply) == 0) {
        *id = json_raw_string(reply.body, "id");
        return 0;
    }
    AUTO_GRANT_SCOPE struct grant_scope scope = {0};
    AUTO_STRINGS strings live = {0};
    TRY(grant_scope_find(named, NULL, flag_value(invocation, "workspace"), &scope));
    TRY(named ? 0 : grant_scope_list_live(&scope, &live));
    if (!live.count)
        return refuse_as_ended(&scope, grants);
    if (live.count > 1)
        return fail(EINVAL, "%zu sandboxes are running in %s; name one, such as %s (`picket ps` lists them)",
                    live.count, scope.plan.context.workspace, live.items[0]);
    *id = TAKE(live.items[0]);
    return 0;
}

static int allow_briefly(const struct invocation *invocation, cJSON *grants)
{
    long long length_ms = DEFAULT_DURATION_MS;
    AUTO_FREE char *id = NULL;
    TRY(flag_duration(invocation, "for", &length_ms));
    TRY(choose_sandbox(invocation, grants, &id));
    long long until_ms = (long long)(clock_since_boot() / NS_PER_MS) + length_ms;
    json_each(grant, grants) {
        grant_set_end(grant, until_ms);
        int result = grants_give_live(id, grant);
        AUTO_FREE char *flags = grants_to_flags(grants);
        if (result == -EXDEV)
            return fail(EXDEV, "%s; to allow that in later runs: picket allow %s --save%s", error_message(),
                        id, flags);
        TRY(result);
        print_line(stdout, "sandbox %s may %s %s until %.19sZ", id, json_string(grant, "kind", ""),
                   json_string(grant, "target", ""), json_string(grant, "until", ""));
    }
    return 0;
}

static int allow(const struct invocation *invocation)
{
    bool saves = has_flag(invocation, "save");
    AUTO_JSON cJSON *grants = NULL;
    TRY(grants_read_flags(invocation, saves ? GRANT_SOURCE_SAVED : NULL, &grants));
    if (!grants)
        return fail(EINVAL, "say what to allow, with " GRANT_FLAG_NAMES);
    if (!saves)
        return allow_briefly(invocation, grants);
    if (has_flag(invocation, "for"))
        return fail(EINVAL, "a saved grant lasts until `picket revoke`, so --save takes no --for");
    AUTO_GRANT_SCOPE struct grant_scope scope = {0};
    TRY(grant_scope_find(operand(invocation, 0), flag_value(invocation, "policy"),
                         flag_value(invocation, "workspace"), &scope));
    return allow_for_good(&scope, grants);
}

const struct command command_allow = {
    .name = "allow",
    .operands = "[SANDBOX]",
    .summary = "Grant more access, for a while or for good",
    .about =
        "A grant is an entry in one of the policy's allow lists, in the same syntax. It is logged, and the "
        "kernel expires it even if the daemon is down. It cannot override a denylist entry or the host's "
        "ceiling, and one that could have no effect is refused. SANDBOX defaults to the one that is running "
        "in this workspace. A sandbox can hold grants with up to 8 different expiry times.\nWith --save it "
        "holds in all your runs in the workspace, the live ones included, until `picket revoke`. SANDBOX "
        "then only names the workspace, and may have ended.",
    .flags = FLAGS(GRANT_FLAGS("allow"), {"for", "TIME", "how long, such as 90s, 15m or 2d; default: 1h"},
                   {"save", NULL, "keep the grant for this workspace"}, WORKSPACE_FLAG,
                   {"policy", "FILE", "with --save: the policy to check the grant against", .needs = "save"}),
    .examples = EXAMPLES(
        "picket allow --save --read ~/shared", "picket allow build-7 --connect example.com:443 --for 10m",
        "picket allow build-7 --exec 'git log'", "picket allow --save --approve 'git push origin main'"),
    .run = allow,
};
