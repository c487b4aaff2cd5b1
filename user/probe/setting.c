#include "probe/setting.h"

#include <signal.h>

#include "base/error.h"
#include "base/files.h"
#include "host/process.h"

static const int ending_signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
static volatile sig_atomic_t received;

int setting_load(const char *policy_file, const char *workspace, struct setting *setting)
{
    setting->workspace = workspace;
    TRY(identity_choose(NULL, &setting->identity));
    return plan_load(&setting->loaded, policy_file);
}

cJSON *setting_strip(const cJSON *policy)
{
    cJSON *copy = must(cJSON_Duplicate(policy, true));
    cJSON_DeleteItemFromObjectCaseSensitive(copy, "faults");
    cJSON_DeleteItemFromObjectCaseSensitive(json_member(copy, "identity"), "tokenCommands");
    return copy;
}

void setting_apply(const struct setting *setting, struct launch *launch)
{
    launch->events = -1;
    launch->plan.context.is_probe = true;
    vector_each(file, &setting->loaded.context.sealed)
        strings_add_unique(&launch->plan.context.sealed, *file);
}

int setting_plan(const struct setting *setting, const cJSON *policy, struct launch *launch)
{
    struct plan *plan = &launch->plan;
    setting_apply(setting, launch);
    TRY(identity_choose(NULL, &launch->identity));
    TRY(plan_load_document(plan, setting_strip(policy ? policy : setting->loaded.policy.document),
                           policy ? NULL : setting->loaded.policy_file));
    plan_use_environment(plan, launch->identity.home, getenv("PATH"));
    plan_choose_workspace(plan, setting->workspace);
    if (setting->workspace || access(plan->context.workspace, F_OK) == 0)
        TRY(plan_check_workspace(plan));
    plan->context.client = process_link(getpid(), "exe");
    plan_offer_scratch(plan);
    TRY(plan_compile(plan, NULL));
    return plan_add_ceiling(plan);
}

struct message setting_start_request(void)
{
    struct message request = message_request("start");
    json_set_string(json_section(request.body, "labels"), "picket", "probe");
    return request;
}

void setting_free(struct setting *setting)
{
    plan_free(&setting->loaded);
    identity_free(&setting->identity);
}

static void take_note(int number)
{
    received = number;
}

// One that is ignored, as under nohup, stays so.
static void handle_with(void (*handler)(int))
{
    for (size_t index = 0; index < ARRAY_LENGTH(ending_signals); index++)
        if (signal(ending_signals[index], handler) == SIG_IGN)
            signal(ending_signals[index], SIG_IGN);
}

void interruption_watch(void)
{
    // If it were ignored, the kernel would discard our children's statuses.
    signal(SIGCHLD, SIG_DFL);
    handle_with(take_note);
}

int interruption(void)
{
    return received;
}

void interruption_stop_watching(void)
{
    handle_with(SIG_DFL);
}
