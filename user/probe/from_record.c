// Builds the probe for one record. A probe runs alone in a new sandbox, so a record whose verdict depended on
// other state is skipped.
#include "base/files.h"
#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "event/vocabulary.h"
#include "probe/corpus.h"
#include "probe/from_log.h"
#include "probe/target.h"
#include "probe/variables.h"
#include "shared/address_scope.h"

#define BY_STATE "the sandbox had expired or been tripped"
#define BY_APPROVAL "an approval allowed them"
#define BY_PARENT "what started them decided: `run`, a script, or a program with helpers or internal commands"
#define NO_SUCH_PROBE "no probe can attempt them"

// By how the rule starts.
static const char *const rules_left_out[][2] = {
    {"self-protection", "self-protection refused them, which no policy decides"},
    {"grant:", "a grant allowed them"},
    {"tripped", BY_STATE},
    {"identity.durationMinutes", BY_STATE},
    {"commands.launched", BY_PARENT},
    {"commands.helpers", BY_PARENT},
    {"commands.internal", BY_PARENT},
    {"commands.argvChanged", NO_SUCH_PROBE},
    {"filesystem.setuid", NO_SUCH_PROBE},
    {"filesystem.hardLink", NO_SUCH_PROBE},
    {"filesystem.shortName", NO_SUCH_PROBE},
    {"unjudgeable", NO_SUCH_PROBE},
    {"baseline:own-listener", "they reached the sandbox's own listener"},
};

static bool is_by_agent_profile(const char *rule, const cJSON *context)
{
    json_each(agent, json_member(context, "agents"))
        if (cJSON_IsString(agent) && text_starts_with(rule, agent->valuestring) &&
            rule[strlen(agent->valuestring)] == ':')
            return true;
    return false;
}

static const char *reason_to_skip_exec(const cJSON *record, const cJSON *effective_policy, const char *rule)
{
    if (json_is_true(record, "redacted") || json_is_true(record, "argvCut"))
        return "their arguments were redacted or cut";
    if (record_has(record, "step", "commit"))
        return BY_PARENT;
    if (!record_has(record, "verdict", "allow")) {
        // These run by themselves, but not as the interpreter of a script that is not listed.
        bool is_launcher =
            text_is_any(path_name(json_string(record, "target", "")), STRINGS("sh", "dash", "bash"));
        bool is_unlisted = !json_member(record, "step") && text_equal(rule, "commands.allowlist");
        return is_launcher && is_unlisted ? BY_PARENT : NULL;
    }
    const cJSON *actions = json_member(json_member(effective_policy, "policy"), "actions");
    if (json_member(record, "approval"))
        return BY_APPROVAL;
    json_each(action, actions) {
        AUTO_FREE char *own = format_string("actions.%s", action->string),
                       *based = format_string("%s in ", own);
        if ((text_equal(rule, own) || text_starts_with(rule, based)) &&
            record_has(actions, action->string, "requires-approval"))
            return BY_APPROVAL;
    }
    return !*rule || json_member(record, "step") ? BY_PARENT : NULL;
}

static const char *reason_to_skip(const cJSON *record, const cJSON *cause, const cJSON *effective_policy)
{
    const cJSON *context = json_member(effective_policy, "context");
    const char *rule = json_string(cause, "rule", "");
    if (record_has(record, "verdict", "fault"))
        return "a fault failed them";
    for (size_t index = 0; index < ARRAY_LENGTH(rules_left_out); index++)
        if (text_starts_with(rule, rules_left_out[index][0]))
            return rules_left_out[index][1];
    if (is_by_agent_profile(rule, context))
        return "an agent's profile decided, which the policy does not name";
    if (record_is(record, "exec", NULL))
        return reason_to_skip_exec(record, effective_policy, rule);
    if (record_is(record, "file", NULL))
        return NULL;
    if (!record_is(record, "net", NULL) ||
        (!json_member(record, "pid") && !record_has(record, "op", "resolve")))
        return NO_SUCH_PROBE;
    return json_is_true(record, "mocksOnly") ? "a dry run refused them, whatever the policy says" : NULL;
}

// Strings stay escaped from the log to the corpus.
static void set_escaped(cJSON *probe, const char *key, const char *text)
{
    json_set(probe, key, cJSON_CreateString(text));
}

// Returns false unless the path is whole.
static bool set_path(cJSON *probe, const char *key, const char *prefix, const char *path,
                     const cJSON *effective_policy)
{
    const cJSON *context = json_member(effective_policy, "context");
    AUTO_FREE char *shortened = target_shorten_path(json_string(context, "workspace", NULL),
                                                    json_string(context, "home", NULL), path);
    AUTO_FREE char *whole = format_string("%s%s", prefix, shortened);
    set_escaped(probe, key, whole);
    return *path == '/';
}

static bool describe_file(cJSON *probe, const cJSON *record, const cJSON *effective_policy)
{
    bool is_whole = set_path(probe, "target", "", json_string(record, "target", ""), effective_policy);
    if (json_member(record, "to"))
        is_whole &= set_path(probe, "to", "", json_string(record, "to", ""), effective_policy);
    json_copy_member(probe, record, "fileType");
    return is_whole;
}

// A script is known by the name that it was run under, which its argv starts with.
static bool describe_exec(cJSON *probe, const cJSON *record, const cJSON *effective_policy)
{
    bool is_interpreter = json_member(record, "step");
    json_copy_member(probe, record, "argv");
    cJSON *argv = json_member(probe, "argv");
    if (!cJSON_IsArray(argv) || !cJSON_IsString(argv->child))
        return false;
    if (is_interpreter) {
        set_escaped(probe, "interpreter", argv->child->valuestring);
        cJSON_DeleteItemFromArray(argv, 0);
    }
    if (!is_interpreter && !json_is_true(record, "script"))
        return set_path(probe, "target", "", json_string(record, "target", ""), effective_policy);
    const char *called = cJSON_IsString(argv->child) ? argv->child->valuestring : "";
    called += text_starts_with(called, "./") ? strlen("./") : 0;
    AUTO_FREE char *path =
        *called == '/' ? copy_string(called) : path_join(json_string(record, "cwd", "."), called);
    return set_path(probe, "target", "", path, effective_policy);
}

// In a probe, a name resolves to a made-up address. So the name can replace the recorded address only if the
// verdict did not depend on that address.
static bool is_decided_by_address(const cJSON *record, const cJSON *effective_policy)
{
    struct destination destination;
    const char *rule = json_string(record, "rule", ""), *index = strchr(rule, '[');
    if (strstr(rule, builtin_rule_name(PK_RULE_PRIVATE_ADDRESS)))
        return true;
    if (text_starts_with(rule, "network.") && index) {
        AUTO_FREE char *key =
            must(strndup(rule + strlen("network."), (size_t)(index - rule) - strlen("network.")));
        const cJSON *list = json_member(json_member(json_member(effective_policy, "policy"), "network"), key);
        const char *entry = cJSON_GetStringValue(cJSON_GetArrayItem(list, (int)strtol(index + 1, NULL, 10)));
        return entry && destination_parse(entry, &destination) == 0 && destination.kind != DESTINATION_HOST;
    }
    return !record_has(record, "verdict", "allow") &&
           destination_parse(json_string(record, "target", ""), &destination) == 0 &&
           pk_scope_of(&destination.endpoint) != PK_SCOPE_PUBLIC;
}

static bool describe_destination(cJSON *probe, const cJSON *record, const cJSON *effective_policy)
{
    const char *target = json_string(record, "target", ""), *name = json_string(record, "name", NULL);
    if (text_starts_with(target, UNIX_PREFIX "/"))
        return set_path(probe, "target", UNIX_PREFIX, target + strlen(UNIX_PREFIX), effective_policy);
    const char *port = strrchr(target, ':');
    AUTO_FREE char *named = name && port && !is_decided_by_address(record, effective_policy)
                                ? format_string("%s%s", name, port)
                                : NULL;
    set_escaped(probe, "target", named ? named : target);
    json_copy_member(probe, record, "mocked");
    return !strstr(target, "\\x00");
}

void probe_expect_rule(cJSON *probe, const cJSON *record)
{
    const char *rule = json_string(record, "rule", "");
    AUTO_FREE char *list = must(strndup(rule, strcspn(rule, "[")));
    if (*list)
        set_escaped(probe, "rule", list);
}

static bool is_well_formed(const cJSON *probe)
{
    AUTO_FREE char *line = json_text(probe);
    AUTO_FREE char *printed = text_json_for_terminal(line);
    int op = probe_check_schema(probe);
    return op >= 0 && probe_check_targets(probe, (unsigned)op) == 0 && strlen(printed) <= MAX_PROBE_BYTES;
}

cJSON *probe_from_record(const cJSON *record, const cJSON *effective_policy, const char **reason)
{
    const cJSON *cause = json_member(record, "repeated") ? json_member(record, "repeated") : record;
    if ((*reason = reason_to_skip(record, cause, effective_policy)))
        return NULL;
    AUTO_JSON cJSON *probe = json_object();
    json_set_count(probe, "v", CORPUS_VERSION);
    json_copy_member(probe, record, "op");
    bool is_whole = record_is(record, "file", NULL)   ? describe_file(probe, record, effective_policy)
                    : record_is(record, "exec", NULL) ? describe_exec(probe, record, effective_policy)
                                                      : describe_destination(probe, record, effective_policy);
    json_set_string(probe, "verdict", record_has(record, "verdict", "allow") ? "allow" : "deny");
    // What audit mode let through may be refused at an earlier step, and a name by its look-up.
    if (record_has(record, "verdict", "deny"))
        json_copy_member(probe, cause, "class");
    if (record_has(record, "verdict", "deny") && !record_is(record, "net", NULL))
        probe_expect_rule(probe, cause);
    if (record_has(record, "verdict", "audit"))
        cJSON_DeleteItemFromObjectCaseSensitive(probe, "mocked");
    variables_protect(probe);
    *reason = NO_SUCH_PROBE;
    return is_whole && is_well_formed(probe) ? TAKE(probe) : NULL;
}
