#include "probe/config.h"

#include <unistd.h>

#include "base/error.h"
#include "host/process.h"

int probe_config_load(const char *policy_file, const char *workspace, struct probe_config *config)
{
    config->workspace = workspace;
    TRY(identity_choose(NULL, &config->identity));
    config->loaded.context.uses_saved = true;
    plan_use_environment(&config->loaded, config->identity.home, getenv("PATH"));
    return plan_load_workspace(&config->loaded, policy_file, workspace);
}

cJSON *probe_config_strip(const cJSON *policy)
{
    cJSON *copy = json_copy(policy);
    cJSON_DeleteItemFromObjectCaseSensitive(copy, "faults");
    cJSON_DeleteItemFromObjectCaseSensitive(json_member(copy, "identity"), "tokenCommands");
    return copy;
}

void probe_config_apply(const struct probe_config *config, struct launch *launch)
{
    launch->events = -1;
    launch->identity = config->identity;
    launch->plan.context.is_probe = true;
    vector_each(file, &config->loaded.context.sealed)
        strings_add_unique(&launch->plan.context.sealed, *file);
}

void probe_config_add_grants(const struct probe_config *config, struct launch *launch)
{
    const cJSON *grants = config->loaded.context.grants;
    launch->plan.context.grants = grants ? json_copy(grants) : NULL;
}

int probe_config_plan(const struct probe_config *config, const cJSON *policy, struct launch *launch)
{
    struct plan *plan = &launch->plan;
    probe_config_apply(config, launch);
    TRY(plan_load_document(plan, probe_config_strip(policy ? policy : config->loaded.policy.document),
                           policy ? NULL : config->loaded.policy_file));
    plan_use_environment(plan, launch->identity.home, getenv("PATH"));
    plan_use_variables(plan, NULL, NULL);
    plan_choose_workspace(plan, config->workspace);
    // A probe's own policy is tested as it stands.
    if (!policy)
        probe_config_add_grants(config, launch);
    if (config->workspace || access(plan->context.workspace, F_OK) == 0)
        TRY(plan_check_workspace(plan));
    plan->context.client = process_link(getpid(), "exe");
    plan_offer_scratch(plan);
    TRY(plan_compile(plan, NULL));
    return plan_add_ceiling(plan);
}

struct message probe_config_start_request(void)
{
    struct message request = message_request("start");
    json_set_string(json_section(request.body, "labels"), "picket", "probe");
    return request;
}
