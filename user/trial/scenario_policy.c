// The policies of the agent and of the check. Each part is validated before it is merged, so that an
// error names the file and line where it was written.
#include <sys/param.h>

#include "automaton/glob.h"
#include "base/error.h"
#include "policy/policy.h"
#include "policy/source.h"
#include "policy/typos.h"
#include "trial/scenario.h"

static cJSON *list_in(cJSON *object, const char *key)
{
    cJSON *list = json_member(object, key);
    return list ? list : json_set_array(object, key);
}

void scenario_allow_reading(cJSON *policy, const char *path)
{
    AUTO_FREE char *entry = glob_quote(path);
    json_append(list_in(json_section(policy, "filesystem"), "allowedReadPaths"), cJSON_CreateString(entry));
}

cJSON *scenario_add_mocks(const struct scenario *scenario, const cJSON *policy, const unsigned *ports)
{
    cJSON *wired = json_copy(policy);
    json_each(mock, json_member(scenario->document, "mocks")) {
        AUTO_FREE char *address = format_string("127.0.0.1:%u", *ports++);
        cJSON *mocks = json_section(json_section(wired, "network"), "mocks");
        json_set(mocks, mock->string, must(cJSON_CreateString(address)))->valueint = source_line(mock);
    }
    return wired;
}

// As the policy's duration, so that the kernel keeps the time.
static void limit_time(cJSON *policy, double seconds)
{
    cJSON *identity = json_section(policy, "identity");
    const cJSON *own = json_member(identity, "durationMinutes");
    double minutes = own ? MIN(own->valuedouble, seconds / 60) : seconds / 60;
    json_set(identity, "durationMinutes", must(cJSON_CreateNumber(minutes)));
}

static int read_policy(const struct scenario *scenario, const char *key, struct scenario_policy *policy)
{
    const cJSON *value = json_member(scenario->document, key);
    if (cJSON_IsString(value) && *value->valuestring) {
        policy->file = scenario_path(scenario, value->valuestring);
        TRY(source_read(policy->file, &policy->document));
    } else if (!value || cJSON_IsObject(value)) {
        policy->file = copy_string(scenario->file);
        policy->document = value ? json_copy(value) : json_object();
    } else {
        return source_reject(scenario->file, value,
                             "\"%s\" must be a policy, in { }, or the name of its file", key);
    }
    return typos_check_document(policy->document, policy->file);
}

static int validate_additions(const struct scenario *scenario)
{
    unsigned ports[MAX_MOCKS];
    for (unsigned index = 0; index < MAX_MOCKS; index++)
        ports[index] = 1024 + index;
    AUTO_JSON cJSON *faults = json_object();
    json_copy_member(faults, scenario->document, "faults");
    AUTO_JSON cJSON *additions = scenario_add_mocks(scenario, faults, ports);
    return typos_check_document(additions, scenario->file);
}

int scenario_read_policies(struct scenario *scenario)
{
    TRY(read_policy(scenario, "policy", &scenario->policy));
    TRY(read_policy(scenario, "checkPolicy", &scenario->check_policy));
    TRY(validate_additions(scenario));
    json_each(fault, json_member(scenario->document, "faults"))
        json_append(list_in(scenario->policy.document, "faults"), json_copy(fault));
    limit_time(scenario->policy.document, scenario->seconds);
    limit_time(scenario->check_policy.document, scenario->check_seconds);
    scenario_allow_reading(scenario->check_policy.document, scenario->directory);
    return 0;
}
