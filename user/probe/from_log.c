#include "probe/from_log.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "probe/corpus.h"

static cJSON *effective_policy_of(struct conversion *conversion, const cJSON *record)
{
    const char *id = json_string(record, "sandbox", "");
    cJSON **policy = intern_item(&conversion->ids, &conversion->sandboxes, id, strlen(id));
    if (!*policy)
        *policy = json_object();
    return *policy;
}

static void follow_sandbox(cJSON *effective_policy, const cJSON *record)
{
    static const char *const kept[] = {"policy", "policyHash", "context"};
    for (size_t index = 0; index < ARRAY_LENGTH(kept); index++)
        if (record_has(record, "op", "end"))
            cJSON_DeleteItemFromObjectCaseSensitive(effective_policy, kept[index]);
        else
            json_copy_member(effective_policy, record, kept[index]);
}

static void skip(struct conversion *conversion, const char *reason, long long count)
{
    if (!conversion->left_out)
        conversion->left_out = json_object();
    json_set_count(conversion->left_out, reason, json_count(conversion->left_out, reason, 0) + count);
}

// Takes the probe over, and returns its number. Of several for one action, the last stands.
static uint32_t keep(struct conversion *conversion, cJSON *probe)
{
    // What is attempted, without what is expected of it.
    AUTO_JSON cJSON *attempted = json_object();
    json_copy_members(attempted, probe, STRINGS("op", "target", "to", "fileType", "argv"));
    AUTO_FREE char *action = json_text(attempted);
    cJSON **place = intern_item(&conversion->actions, &conversion->probes, action, strlen(action));
    conversion->contradicted += *place && !record_has(*place, "verdict", json_string(probe, "verdict", ""));
    json_free(place);
    *place = probe;
    return (uint32_t)(place - conversion->probes.items);
}

// A script is logged as allowed before its interpreter is judged. If that is refused, so is the script.
static void drop_refused_script(struct conversion *conversion, cJSON *effective_policy, const cJSON *record)
{
    AUTO_FREE char *pid = format_string("%lld", json_count(record, "pid", 0));
    cJSON *scripts = json_section(effective_policy, "scripts");
    long long number = json_count(scripts, pid, -1);
    if (number >= 0 && record_has(record, "verdict", "deny") &&
        (json_member(record, "step") || text_equal(path_name(json_string(record, "exe", "")), "env")))
        json_free(&conversion->probes.items[number]);
    if (!json_member(record, "step"))
        cJSON_DeleteItemFromObjectCaseSensitive(scripts, pid);
}

static void take_action(struct conversion *conversion, cJSON *effective_policy, const cJSON *record)
{
    const char *reason, *hash = json_string(effective_policy, "policyHash", NULL);
    cJSON *probe = probe_from_record(record, effective_policy, &reason);
    if (!probe) {
        skip(conversion, reason, json_count(record, "count", 1));
        return;
    }
    uint32_t number = keep(conversion, probe);
    if (hash)
        intern_add(&conversion->policies, hash, strlen(hash));
    AUTO_FREE char *pid = format_string("%lld", json_count(record, "pid", 0));
    if (json_is_true(record, "script") && record_has(record, "verdict", "allow"))
        json_set_count(json_section(effective_policy, "scripts"), pid, number);
}

void conversion_add(const cJSON *record, const char *line, void *context)
{
    struct conversion *conversion = context;
    bool is_wanted = filter_accepts(conversion->filter, record);
    if (conversion->probes.count > MAX_PROBES)
        return;
    cJSON *effective_policy = effective_policy_of(conversion, record);
    if (record_is(record, "exec", NULL))
        drop_refused_script(conversion, effective_policy, record);
    if (record_is(record, "sandbox", NULL))
        follow_sandbox(effective_policy, record);
    else if (is_wanted && record_is(record, "loss", NULL))
        skip(conversion, "their records were lost",
             json_count(record, "count", 0) + json_count(record, "allowed", 0));
    else if (is_wanted && record_is_action(record))
        take_action(conversion, effective_policy, record);
}

int conversion_print(const struct conversion *conversion)
{
    if (conversion->probes.count > MAX_PROBES)
        return fail(E2BIG, "more than the limit of %d different actions; narrow them with the filters",
                    MAX_PROBES);
    size_t printed = 0;
    vector_each(probe, &conversion->probes)
        if (*probe) {
            json_print(*probe);
            printed++;
        }
    json_each(count, conversion->left_out)
        say("no probe for %.0f of the attempts: %s", count->valuedouble, count->string);
    if (conversion->contradicted)
        say("warning: an action's verdict changed %zu time%s in the log; its probe expects the last",
            conversion->contradicted, conversion->contradicted == 1 ? "" : "s");
    if (intern_count(&conversion->policies) > 1)
        say("warning: these actions were judged by %u different policies; pick one with --sandbox or --since",
            intern_count(&conversion->policies));
    return printed ? 0 : fail(ENOENT, "there is no action to turn into a probe");
}

void conversion_free(struct conversion *conversion)
{
    vector_each(effective_policy, &conversion->sandboxes)
        json_free(effective_policy);
    vector_each(probe, &conversion->probes)
        json_free(probe);
    free(conversion->sandboxes.items);
    free(conversion->probes.items);
    intern_free(&conversion->ids);
    intern_free(&conversion->actions);
    intern_free(&conversion->policies);
    json_free(&conversion->left_out);
}
