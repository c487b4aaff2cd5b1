#include "suggest/work.h"

#include "base/text.h"
#include "event/reader.h"

static const char *const telling_members[] = {"type", "op",  "target",  "to",  "name",
                                              "argv", "cwd", "verdict", "rule"};

static void add_start(struct work *work, const cJSON *record)
{
    char *start = format_string("%s %s", json_string(record, "policyHash", ""),
                                json_string(json_member(record, "context"), "workspace", ""));
    work->is_mixed |= work->last_start && !text_equal(work->last_start, start);
    free(work->last_start);
    work->last_start = start;
    json_free(&work->setting);
    work->setting = must(cJSON_Duplicate(record, true));
}

static void add_action(struct work *work, const cJSON *record)
{
    if (work->actions.count == WORK_MAX_ACTIONS) {
        work->is_too_large = true;
        return;
    }
    AUTO_JSON cJSON *action = json_object();
    for (size_t index = 0; index < ARRAY_LENGTH(telling_members); index++)
        json_copy_member(action, record, telling_members[index]);
    AUTO_FREE char *key = json_text(action);
    if (intern_add(&work->keys, key, strlen(key)) < work->actions.count)
        return;
    json_copy_member(action, record, "class");
    json_copy_member(action, record, "exe");
    vector_push(&work->actions, TAKE(action));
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

void work_add(struct work *work, const cJSON *record)
{
    if (record_is(record, "sandbox", "start"))
        add_start(work, record);
    else if (record_is(record, "sandbox", "reload") && work->setting)
        json_copy_member(work->setting, record, "policy");
    else if (record_is(record, "loss", NULL))
        work->lost += json_count(record, "count", 1);
    else if (json_string(record, "verdict", NULL) && json_string(record, "target", NULL) &&
             !json_is_true(record, "quiet") && !needs_no_entry(record))
        add_action(work, record);
}

void work_free(struct work *work)
{
    json_free(&work->setting);
    vector_each(action, &work->actions)
        json_free(action);
    free(work->actions.items);
    intern_free(&work->keys);
    free(work->last_start);
    *work = (struct work){0};
}
