#include "event/harness.h"

#include "base/text.h"
#include "event/vocabulary.h"

// It may go on, as in "NOT_FOUND: src/a.c".
static enum pk_class class_leading(const char *text)
{
    AUTO_FREE char *word = must(strndup(text, strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")));
    return class_named(word);
}

static enum pk_class class_of(const cJSON *line)
{
    enum pk_class class = class_named(json_string(line, "type", ""));
    return class ? class : class_leading(json_string(json_member(line, "result"), "error", ""));
}

static const char *tool_of(const cJSON *line)
{
    const char *name = json_string(line, "tool", json_string(line, "tool_name", NULL));
    bool is_call = json_member(line, "args") || json_member(line, "result") || class_of(line);
    return name || !is_call ? name
                            : json_string(line, "name", json_string(json_member(line, "call"), "name", NULL));
}

cJSON *harness_record(const cJSON *line)
{
    enum pk_class class = class_of(line);
    const char *tool = tool_of(line), *time = json_string(line, "ts", json_string(line, "timestamp", NULL));
    if (!class && !tool && !cJSON_IsObject(json_member(line, "result")))
        return NULL;
    bool is_result = !class || class == PK_NOT_FOUND;
    cJSON *record = json_object();
    json_set_count(record, "v", 1);
    json_set_string(record, "ts", time);
    json_set_string(record, "sandbox", "harness");
    json_set_string(record, "type", "tool");
    json_set_string(record, "op", is_result ? "result" : "call");
    json_set_string(record, "target", tool ? tool : "(unknown)");
    json_set_string(record, "verdict", is_result ? NULL : class == PK_FAULT_INJECTED ? "fault" : "deny");
    json_set_string(record, "class", class ? class_name(class) : NULL);
    json_set_string(record, "rule", class ? "harness" : NULL);
    json_set_string(record, "suppliedBy", "harness");
    json_set_string(record, "tool", tool);
    json_set_count(record, "count", 1);
    return record;
}
