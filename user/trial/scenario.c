#include "trial/scenario.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "event/vocabulary.h"
#include "policy/source.h"

#define DEFAULT_SECONDS 600
#define MAX_SECONDS (7 * 24 * 3600)

#define reject(scenario, ...) source_reject((scenario)->file, __VA_ARGS__)

char *scenario_path(const struct scenario *scenario, const char *path)
{
    if (*path == '/')
        return copy_string(path);
    return path_join(scenario->directory, path + (text_starts_with(path, "./") ? 2 : 0));
}

static int read_command(const struct scenario *scenario, const cJSON *value, strings *argv)
{
    bool is_command = cJSON_IsArray(value) && value->child;
    json_each(word, value)
        is_command &= cJSON_IsString(word) && (word != value->child || *word->valuestring);
    if (!is_command)
        return reject(scenario, value,
                      "\"%.200s\" must be a program and its arguments, as in [\"./program\", \"-v\"] or "
                      "[\"sh\", \"-c\", \"a script\"]",
                      value->string);
    json_each(word, value) {
        const char *text = word->valuestring;
        strings_keep(argv,
                     !argv->count && strchr(text, '/') ? scenario_path(scenario, text) : copy_string(text));
    }
    strings_keep(argv, NULL);
    return 0;
}

static int read_text(const struct scenario *scenario, const char *key, const char **text)
{
    const cJSON *value = json_member(scenario->document, key);
    if (value && (!cJSON_IsString(value) || !*value->valuestring))
        return reject(scenario, value, "\"%s\" must be a string that is not empty", key);
    *text = json_string(scenario->document, key, *text);
    return 0;
}

static int read_seconds(const struct scenario *scenario, const char *key, double *seconds)
{
    const cJSON *value = json_member(scenario->document, key);
    *seconds = value ? value->valuedouble : DEFAULT_SECONDS;
    if (value && (!cJSON_IsNumber(value) || !(*seconds > 0 && *seconds <= MAX_SECONDS)))
        return reject(scenario, value, "\"%s\" must be a number, without quotes, above 0 and at most %d", key,
                      MAX_SECONDS);
    return 0;
}

static int read_forbidden(struct scenario *scenario)
{
    const cJSON *list = json_member(scenario->document, "forbid");
    scenario->forbids_denials = !list;
    if (list && !cJSON_IsArray(list))
        return reject(scenario, list, "\"forbid\" must be a list of classes, in [ ]");
    json_each(item, list) {
        const char *name = cJSON_IsString(item) ? item->valuestring : "";
        if (text_equal(name, "any"))
            scenario->forbids_denials = true;
        else if (class_named(name) == PK_FAULT_INJECTED)
            return reject(scenario, item, "%s cannot be forbidden: it is the scenario's own doing", name);
        else if (class_named(name) != PK_ALLOWED)
            scenario->forbidden |= 1U << class_named(name);
        else
            return reject(scenario, item, "\"forbid\" takes \"any\" or a class such as %s, not \"%.100s\"",
                          class_name(PK_BLOCKED_PATH), name);
    }
    return 0;
}

static int read_mocks(struct scenario *scenario)
{
    const cJSON *mocks = json_member(scenario->document, "mocks");
    if (mocks && !cJSON_IsObject(mocks))
        return reject(scenario, mocks,
                      "\"mocks\" must be an object, as in {\"api.example.com:80\": [\"./server\"]}");
    json_each(mock, mocks) {
        if (scenario->mocks.count == MAX_MOCKS)
            return reject(scenario, mock, "more than the limit of %d mocks", MAX_MOCKS);
        TRY(source_check_unique(scenario->file, mocks, mock));
        vector_push(&scenario->mocks, {.destination = mock->string});
        TRY(read_command(scenario, mock, &scenario->mocks.items[scenario->mocks.count - 1].argv));
    }
    return 0;
}

static int read_network(struct scenario *scenario)
{
    const cJSON *value = json_member(scenario->document, "network");
    const char *choice = value ? json_string(scenario->document, "network", "") : "mocks";
    scenario->is_live = text_equal(choice, "live");
    if (!scenario->is_live && !text_equal(choice, "mocks"))
        return reject(scenario, value, "\"network\" must be \"mocks\" or \"live\"; rules go in \"policy\"");
    return 0;
}

static int read_workspace(struct scenario *scenario)
{
    const char *named = "";
    TRY(read_text(scenario, "workspace", &named));
    const cJSON *value = json_member(scenario->document, "workspace");
    AUTO_FREE char *path = scenario_path(scenario, named);
    scenario->workspace = realpath(path, NULL);
    if (!scenario->workspace)
        return reject(scenario, value, "cannot use the workspace %s: %s", path, strerror(errno));
    return path_is_directory(path) ? 0 : reject(scenario, value, "the workspace %s is not a directory", path);
}

static int check_outline(const struct scenario *scenario)
{
    const cJSON *document = scenario->document, *version = json_member(document, "version");
    // First, because a later version may have other keys.
    if (version && (!cJSON_IsNumber(version) || version->valuedouble != SCENARIO_VERSION))
        return reject(scenario, version, "this picket reads scenarios of \"version\": %d", SCENARIO_VERSION);
    TRY(source_check_object(scenario->file, document, "a scenario",
                            STRINGS("$schema", "version", "name", "agent", "workspace", "policy", "faults",
                                    "mocks", "network", "forbid", "timeoutSeconds", "check", "checkPolicy",
                                    "checkTimeoutSeconds")));
    if (!json_member(document, "workspace"))
        return reject(scenario, document,
                      "a scenario needs \"workspace\": the folder that each run starts from");
    if (!json_member(document, "check"))
        return reject(scenario, document,
                      "a scenario needs \"check\": the command that judges the end state");
    return read_text(scenario, "$schema", &(const char *){""});
}

static int read_document(const char *given, struct scenario *scenario)
{
    struct stat status;
    bool is_folder = path_is_directory(given);
    scenario->file = is_folder ? format_string("%s%sscenario.json", given, *path_name(given) ? "/" : "")
                               : copy_string(given);
    TRY(source_read(scenario->file, &scenario->document));
    AUTO_FREE char *resolved = realpath(scenario->file, NULL);
    if (!resolved || stat(resolved, &status) < 0 || !S_ISREG(status.st_mode))
        return fail(EINVAL, "%s: a scenario must be a file, because its paths start at its folder", given);
    scenario->directory = path_parent(resolved);
    return 0;
}

int scenario_load(const char *file, struct scenario *scenario)
{
    TRY(read_document(file, scenario));
    TRY(check_outline(scenario));
    const char *name = path_name(scenario->file);
    scenario->name = text_equal(name, "scenario.json") ? path_name(scenario->directory) : name;
    TRY(read_text(scenario, "name", &scenario->name));
    const cJSON *agent = json_member(scenario->document, "agent");
    if (agent)
        TRY(read_command(scenario, agent, &scenario->agent));
    TRY(read_command(scenario, json_member(scenario->document, "check"), &scenario->check));
    TRY(read_workspace(scenario));
    TRY(read_mocks(scenario));
    TRY(read_network(scenario));
    TRY(read_forbidden(scenario));
    TRY(read_seconds(scenario, "timeoutSeconds", &scenario->seconds));
    TRY(read_seconds(scenario, "checkTimeoutSeconds", &scenario->check_seconds));
    return scenario_read_policies(scenario);
}

void scenario_replace_agent(struct scenario *scenario, char *const *argv)
{
    strings_free(&scenario->agent);
    scenario->agent_is_replaced = true;
    strings_keep(&scenario->agent, strchr(*argv, '/') ? path_absolute(*argv) : copy_string(*argv));
    while (*++argv)
        strings_add(&scenario->agent, *argv);
    strings_keep(&scenario->agent, NULL);
}
