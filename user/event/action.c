#include "event/action.h"

#include "base/text.h"
#include "event/reader.h"

const char *const action_kind_names[ACTION_KIND_COUNT] = {"read",    "written", "run",
                                                          "reached", "refused", "approved"};

bool record_is_action(const cJSON *record)
{
    return json_string(record, "verdict", NULL);
}

bool record_has(const cJSON *record, const char *key, const char *value)
{
    return text_equal(json_string(record, key, ""), value);
}

bool record_failed(const cJSON *record)
{
    return record_has(record, "verdict", "deny") || record_has(record, "verdict", "fault");
}

bool record_was_allowed(const cJSON *record)
{
    return record_has(record, "verdict", "allow") || record_has(record, "verdict", "fault");
}

enum action_kind action_kind_of(const cJSON *record)
{
    if (!record_has(record, "verdict", "allow") && !record_has(record, "verdict", "audit"))
        return ACTION_REFUSED;
    if (record_is(record, "exec", NULL))
        return json_member(record, "approval") ? ACTION_APPROVED : ACTION_RUN;
    if (record_is(record, "file", NULL))
        return record_has(record, "op", "read") ? ACTION_READ : ACTION_WRITTEN;
    return ACTION_REACHED;
}

char *action_subject(const cJSON *record)
{
    if (cJSON_GetArraySize(json_member(record, "argv")))
        return json_command_line(record, "argv");
    const char *target = json_string(record, "target", ""), *to = json_string(record, "to", NULL);
    const char *name = json_string(record, "name", target);
    if (record_is(record, "tool", NULL) && json_string(record, "args", NULL))
        return format_string("%s %s", target, json_string(record, "args", ""));
    if (to)
        return format_string("%s -> %s", target, to);
    return text_equal(name, target) ? copy_string(target) : format_string("%s (%s)", target, name);
}

char *action_exact_command(const cJSON *record)
{
    AUTO_JSON cJSON *command = json_object();
    cJSON *words = json_set_array(command, "argv");
    json_append(words, must(cJSON_CreateString(json_string(record, "target", ""))));
    const cJSON *name = json_first(json_member(record, "argv"));
    for (const cJSON *word = name ? name->next : NULL; word; word = word->next)
        json_append(words, json_copy(word));
    return json_command_line(command, "argv");
}
