#include "suggest/workload.h"

#include "base/text.h"
#include "event/reader.h"

static void add_start(struct workload *workload, const cJSON *record)
{
    char *start = format_string("%s %s", json_string(record, "policyHash", ""),
                                json_string(json_member(record, "context"), "workspace", ""));
    workload->is_mixed |= workload->last_start && !text_equal(workload->last_start, start);
    free(workload->last_start);
    workload->last_start = start;
    json_free(&workload->start_record);
    workload->start_record = json_copy(record);
}

static void add_action(struct workload *workload, const cJSON *record)
{
    if (workload->actions.count == WORKLOAD_MAX_ACTIONS) {
        workload->is_too_large = true;
        return;
    }
    AUTO_JSON cJSON *action = json_object();
    json_copy_members(action, record,
                      STRINGS("type", "op", "target", "to", "name", "argv", "cwd", "verdict", "rule"));
    AUTO_FREE char *key = json_text(action);
    if (!intern_add_new(&workload->keys, key, strlen(key)))
        return;
    json_copy_members(action, record, STRINGS("class", "exe"));
    vector_push(&workload->actions, TAKE(action));
}

// No later run could be refused these for want of an entry, and they are most of a recording.
static bool needs_no_entry(const cJSON *record)
{
    const char *rule = json_string(record, "rule", "");
    return text_equal(json_string(record, "verdict", ""), "allow") &&
           (!*rule || text_equal(rule, "workspace.root") || text_starts_with(rule, "baseline:") ||
            text_equal(rule, "commands.default")) &&
           !json_member(record, "to");
}

void workload_add(const cJSON *record, const char *line, void *context)
{
    struct workload *workload = context;
    if (record_is(record, "sandbox", "start"))
        add_start(workload, record);
    else if (record_is(record, "sandbox", "reload") && workload->start_record)
        json_copy_member(workload->start_record, record, "policy");
    else if (record_is(record, "loss", NULL))
        workload->lost += json_count(record, "count", 1);
    else if (json_string(record, "verdict", NULL) && json_string(record, "target", NULL) &&
             !json_is_true(record, "quiet") && !needs_no_entry(record))
        add_action(workload, record);
}

void workload_free(struct workload *workload)
{
    json_free(&workload->start_record);
    vector_each(action, &workload->actions)
        json_free(action);
    free(workload->actions.items);
    intern_free(&workload->keys);
    free(workload->last_start);
}
