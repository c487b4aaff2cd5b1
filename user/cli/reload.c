#include <sys/fsuid.h>

#include "attach/target.h"
#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/command.h"
#include "control/client.h"
#include "control/revision.h"
#include "policy/grants.h"
#include "policy/source.h"

// A running process's environment cannot be changed, and a key that is not enforced is an error.
static int check_environment_keys(const struct revision *revision)
{
    static const char *const keys[] = {"passEnv", "tokenCommands"};
    const struct policy *policy = &revision->plan.policy;
    const cJSON *before = json_member(json_member(revision->sandbox.body, "policy"), "identity");
    const cJSON *after = json_member(policy->document, "identity");
    const char *changed = text_equal(json_string(before, "tokenScope", "task-only"),
                                     json_string(after, "tokenScope", "task-only"))
                              ? NULL
                              : "tokenScope";
    for (size_t index = 0; index < ARRAY_LENGTH(keys); index++) {
        const cJSON *old = json_member(before, keys[index]), *new = json_member(after, keys[index]);
        if ((cJSON_GetArraySize(old) || cJSON_GetArraySize(new)) && !cJSON_Compare(old, new, true))
            changed = keys[index];
    }
    if (!changed)
        return 0;
    const cJSON *place = json_member(after, changed);
    return fail(EINVAL,
                "%s:%d: identity.%s differs from the running policy's, and a running command's environment "
                "cannot change",
                policy->file, place ? source_line(place) : 1, changed);
}

static int move_workspace(struct plan *plan)
{
    const entries *root = &plan->policy.lists[LIST_WORKSPACE];
    if (plan->context.workspace_is_fixed || !root->count)
        return 0;
    // A relative root was resolved when the sandbox started, from a directory that is not known now.
    if (*root->items->text != '/' && *root->items->text != '~')
        return 0;
    plan_choose_workspace(plan, NULL);
    return plan_check_workspace(plan) < 0 ? entry_blame(root->items) : 0;
}

// They are the sandbox's user's, also when root reloads it.
static int renew_grants(struct revision *revision)
{
    uid_t own = (uid_t)setfsuid(revision->plan.user.uid);
    int result = plan_renew_grants(&revision->plan);
    setfsuid(own);
    return result;
}

static int reload(const struct invocation *invocation)
{
    static const enum policy_list allowing[] = {LIST_WORKSPACE, LIST_READ, LIST_WRITE};
    if (!has_flag(invocation, "policy"))
        return fail(EINVAL, "reload needs --policy FILE");
    AUTO_REVISION struct revision revision = {0};
    struct plan *plan = &revision.plan;
    TRY(revision_begin(operand(invocation, 0), &revision));
    TRY(plan_load(plan, flag_value(invocation, "policy")));
    TRY(check_environment_keys(&revision));
    pid_t attached = (pid_t)json_count(revision.sandbox.body, "attachedPid", -1);
    TRY(attached < 0 ? move_workspace(plan) : target_plan_revise(attached, plan));
    // Agent profiles are detected only when there is no policy. From now on the policy must list them.
    strings_free(&plan->context.agents);
    bool had_grants = json_first(json_member(revision.sandbox.body, "grants"));
    json_each(grant, plan->context.grants)
        had_grants |= !grant_is_saved(grant);
    TRY(renew_grants(&revision));
    for (size_t index = 0; index < ARRAY_LENGTH(allowing); index++)
        vector_each(entry, &plan->policy.lists[allowing[index]])
            if (revision_check_visible(&revision, entry->text) < 0 && entry_blame(entry) < 0)
                say("warning: %s", error_message());
    vector_each(entry, &plan->policy.lists[LIST_WRITE])
        if (revision_check_overlaid(&revision, entry->text) < 0 && entry_blame(entry) < 0)
            say("warning: %s", error_message());

    AUTO_MESSAGE struct message request = revision_request(&revision);
    AUTO_MESSAGE struct message reply = {0};
    TRY(revision_add_tables(&revision, NULL, &request));
    plan_describe(plan, request.body);
    json_set_array(request.body, "grants");
    TRY(client_call(&request, &reply));
    plan_say_downloads(plan);
    print_line(stdout, "sandbox %s is at policy generation %lld%s%s", revision_id(&revision),
               json_count(reply.body, "generation", 0), had_grants ? "; its grants have ended" : "",
               plan->context.grants ? "; the workspace's saved grants apply" : "");
    return 0;
}

const struct command command_reload = {
    .name = "reload",
    .operands = "SANDBOX",
    .summary = "Replace a live sandbox's policy atomically",
    .about = "Each action is judged entirely by the old policy or entirely by the new one. If the new one is "
             "invalid, the old one stays. A reload ends the sandbox's grants but for the saved ones, and a "
             "duration still counts "
             "from the sandbox's start. It cannot change the command's environment or close open files.",
    .flags = FLAGS({"policy", "FILE", "the new policy"}),
    .examples = EXAMPLES("picket reload k3f9x2m7q4 --policy stricter.json"),
    .run = reload,
};
