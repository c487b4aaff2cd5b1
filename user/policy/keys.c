#include "policy/keys.h"
#include "policy/downloads.h"

#include <ctype.h>
#include <regex.h>

#include "base/error.h"
#include "base/text.h"
#include "policy/command.h"
#include "policy/destination.h"
#include "policy/limits.h"
#include "policy/pattern.h"
#include "policy/settings.h"
#include "policy/source.h"
#include "shared/address_scope.h"
#include "shared/endpoint.h"

static int validate_root(const struct entry *entry)
{
    return pattern_validate(entry->text, PATTERN_PLAIN);
}

static int validate_allowed_path(const struct entry *entry)
{
    return pattern_validate(entry->text, PATTERN_ALLOWING);
}

static int validate_blocked_path(const struct entry *entry)
{
    return pattern_validate(entry->text, PATTERN_BLOCKING);
}

static int validate_command(const struct entry *entry)
{
    AUTO_STRINGS strings words = {0};
    return command_split(entry->text, &words);
}

static int validate_action(const struct entry *entry)
{
    if (!text_is_any(cJSON_GetStringValue(entry->value), STRINGS("allow", "deny", "requires-approval")))
        return fail(EINVAL, "must be \"allow\", \"deny\" or \"requires-approval\"");
    return validate_command(entry);
}

static int validate_destination(const struct entry *entry)
{
    struct destination destination;
    TRY(destination_parse(entry->text, &destination));
    if (destination_is_wildcard(&destination))
        return fail(EINVAL,
                    "that is no destination; write 0.0.0.0/0 or ::/0 for every address, or localhost");
    return 0;
}

static int validate_private(const struct entry *entry)
{
    struct destination destination;
    TRY(destination_parse(entry->text, &destination));
    if (destination.kind == DESTINATION_UNIX || destination_is_wildcard(&destination))
        return fail(EINVAL, "must be a host name or a network, such as *.corp.example or 10.0.0.0/8");
    if (destination.kind == DESTINATION_LOCALHOST ||
        (destination.kind == DESTINATION_ADDRESS && pk_scope_of(&destination.endpoint) == PK_SCOPE_LOCAL))
        return fail(EINVAL, "no name may lead to loopback, a link-local address or a metadata service; "
                            "list the address in network.allow");
    return 0;
}

static int validate_listener(const struct entry *entry)
{
    struct destination destination;
    TRY(destination_parse(entry->text, &destination));
    if (destination.kind != DESTINATION_ADDRESS)
        return fail(EINVAL, "must be a local address with an optional port, such as 0.0.0.0:3000");
    return 0;
}

static int validate_mock(const struct entry *entry)
{
    struct destination destination;
    TRY(validate_destination(entry));
    TRY(destination_parse(entry->text, &destination));
    if (destination.kind == DESTINATION_UNIX || destination.endpoint.port == PK_DNS_PORT)
        return fail(EINVAL, "only an IP connection can be mocked, and not DNS");
    return destination_parse_mock(cJSON_GetStringValue(entry->value), &destination.endpoint);
}

static int validate_variable(const struct entry *entry)
{
    for (const char *at = entry->text; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return fail(EINVAL, "must be the name of an environment variable");
    return 0;
}

static int validate_variable_with_text(const struct entry *entry)
{
    TRY(validate_variable(entry));
    return cJSON_IsString(entry->value) ? 0 : fail(EINVAL, "must be a string");
}

static int validate_token_command(const struct entry *entry)
{
    TRY(validate_variable(entry));
    bool is_argv = cJSON_IsArray(entry->value) && cJSON_IsString(entry->value->child) &&
                   *entry->value->child->valuestring;
    json_each(word, entry->value)
        is_argv &= cJSON_IsString(word);
    return is_argv
               ? 0
               : fail(EINVAL,
                      "must be a command as a list of strings, such as [\"mint-token\", \"--ttl\", \"30m\"]");
}

static bool stays_beneath(const char *path)
{
    return path && *path && *path != '/' && !strstr(path, "..");
}

static bool all_stay_beneath(const cJSON *paths)
{
    bool all = cJSON_IsArray(paths);
    json_each(path, paths)
        all &= stays_beneath(cJSON_GetStringValue(path));
    return all;
}

static int validate_toolchain(const struct entry *entry)
{
    if (stays_beneath(entry->text) && all_stay_beneath(entry->value))
        return 0;
    return fail(EINVAL,
                "must be a relative path and a list of them, such as \"pyvenv.cfg\": [\"bin\", \"lib\"]");
}

static int validate_build_paths(const struct entry *entry)
{
    TRY(validate_toolchain(entry));
    json_each(name, entry->value)
        TRY(pattern_validate(name->valuestring, PATTERN_ALLOWING));
    return 0;
}

static int validate_cache(const struct entry *entry)
{
    TRY(validate_variable_with_text(entry));
    return stays_beneath(entry->value->valuestring)
               ? 0
               : fail(EINVAL, "must be a relative path within the cache");
}

static int validate_downloads(const struct entry *entry)
{
    const cJSON *from = json_member(entry->value, "from"), *groups = json_member(entry->value, "groups");
    if (!downloads_tool_exists(entry->text) || !cJSON_IsArray(from) ||
        !all_stay_beneath(json_member(entry->value, "for")) || (groups && !all_stay_beneath(groups)) ||
        cJSON_GetArraySize(entry->value) != (groups ? 3 : 2))
        return fail(EINVAL, "must be cargo, go, yarn, poetry, maven or gradle, with the lists \"from\" and "
                            "\"for\", and optionally \"groups\"");
    json_each(place, from)
        TRY(pattern_validate(cJSON_IsString(place) ? place->valuestring : "", PATTERN_PLAIN));
    return 0;
}

static int validate_cache_seed(const struct entry *entry)
{
    const char *from = json_string(entry->value, "from", NULL);
    if (!stays_beneath(entry->text) || !from || !stays_beneath(json_string(entry->value, "when", NULL)) ||
        !all_stay_beneath(json_member(entry->value, "names")) || cJSON_GetArraySize(entry->value) != 3)
        return fail(
            EINVAL,
            "must be a relative path within the cache, with \"from\", \"when\" and a list of \"names\"");
    return pattern_validate(from, PATTERN_PLAIN);
}

static int validate_cache_link(const struct entry *entry)
{
    bool is_valid = stays_beneath(entry->text) && all_stay_beneath(entry->value);
    json_each(place, entry->value)
        is_valid = is_valid && (*place->valuestring == '$' || text_starts_with(place->valuestring, "~/"));
    return is_valid ? 0
                    : fail(EINVAL, "must be a name or a relative path, with a list of places such as "
                                   "[\"$XDG_CACHE_HOME\", \"~/.cache\"]");
}

static int validate_options(const struct entry *entry)
{
    TRY(validate_variable(entry));
    bool is_valid = cJSON_IsArray(entry->value);
    json_each(option, entry->value)
        is_valid &= cJSON_IsString(option);
    return is_valid ? 0 : fail(EINVAL, "must be a list of strings");
}

static int validate_login(const struct entry *entry)
{
    TRY(validate_root(entry));
    if (!cJSON_IsArray(entry->value))
        return fail(EINVAL, "must be a list of paths that start at this directory");
    json_each(name, entry->value)
        TRY(cJSON_IsString(name) ? pattern_validate(name->valuestring, PATTERN_ALLOWING)
                                 : fail(EINVAL, "must be a list of strings"));
    return 0;
}

static int validate_relocation(const struct entry *entry)
{
    const char *beneath = strchr(entry->text, '/');
    AUTO_FREE char *variable = must(strndup(entry->text, strcspn(entry->text, "/")));
    TRY(validate_variable_with_text(&(struct entry){variable, entry->value}));
    if (beneath && (!stays_beneath(beneath + 1) || strchr(beneath, '=')))
        return fail(EINVAL, "must be a variable, or one with a path beneath it, such as TOOL_HOME/.tool");
    return pattern_validate(entry->value->valuestring, PATTERN_PLAIN);
}

static int validate_secret_contents(const struct entry *entry)
{
    const char *holding = json_string(entry->value, "holding", NULL);
    if (!all_stay_beneath(json_member(entry->value, "names")) ||
        cJSON_GetArraySize(entry->value) != 1 + (holding != NULL))
        return fail(EINVAL, "must have a list of \"names\", and may have an expression in \"holding\"");
    regex_t expression;
    if (regcomp(&expression, holding ? holding : "", REG_EXTENDED) != 0)
        return fail(EINVAL, "\"holding\" is not a POSIX extended regular expression");
    regfree(&expression);
    return 0;
}

static bool is_list_of_strings(const cJSON *list)
{
    bool all = cJSON_IsArray(list);
    json_each(item, list)
        all &= cJSON_IsString(item) && *item->valuestring;
    return all;
}

static int validate_tool_settings(const struct entry *entry)
{
    if (!settings_format_exists(json_string(entry->value, "format", "")))
        return fail(EINVAL,
                    "needs a \"format\": npmrc, yarnrc, ini, properties, toml, yaml, xml, json or git");
    json_each(member, entry->value) {
        const char *name = member->string;
        if (text_is_any(name,
                        STRINGS("files", "projectFiles", "omit", "secrets", "public", "paths", "includes")))
            TRY(is_list_of_strings(member) ? 0 : fail(EINVAL, "\"%s\" must be a list of strings", name));
        else if (text_is_any(name, STRINGS("expandsVariables", "isFoundFromBelow")))
            TRY(cJSON_IsBool(member) ? 0 : fail(EINVAL, "\"%s\" must be true or false", name));
        else if (!text_equal(name, "format"))
            return fail(EINVAL, "unknown key \"%.200s\"", name);
    }
    json_each(file, json_member(entry->value, "files"))
        TRY(text_starts_with(file->valuestring, "~/") ? pattern_validate(file->valuestring, PATTERN_PLAIN)
                                                      : fail(EINVAL, "each of \"files\" must start with ~/"));
    return 0;
}

static bool is_source_member(const cJSON *member)
{
    bool is_settings = text_equal(member->string, "settings");
    if (is_settings || text_equal(member->string, "environment")) {
        bool all = cJSON_IsObject(member);
        json_each(item, member)
            all &= is_settings ? is_list_of_strings(item) : cJSON_IsString(item);
        return all;
    }
    if (text_is_any(member->string, STRINGS("isSocket", "isDefault")))
        return cJSON_IsBool(member);
    json_each(item, text_equal(member->string, "allow") ? member : NULL)
        if (!cJSON_IsString(item) || validate_destination(&(struct entry){item->valuestring}) < 0)
            return false;
    json_each(item, text_equal(member->string, "reads") ? member : NULL)
        if (!cJSON_IsString(item) || pattern_validate(item->valuestring, PATTERN_ALLOWING) < 0)
            return false;
    if (text_is_any(member->string, STRINGS("variables", "sockets", "command", "reads", "unless", "keys",
                                            "passes", "allow", "when")))
        return is_list_of_strings(member) && member->child;
    regex_t expression;
    if (!text_equal(member->string, "match") || !cJSON_IsString(member) ||
        regcomp(&expression, member->valuestring, REG_EXTENDED) != 0)
        return false;
    regfree(&expression);
    return true;
}

static int validate_source(const struct entry *entry)
{
    bool all = cJSON_IsObject(entry->value) && !strchr(entry->text, '=');
    json_each(member, all ? entry->value : NULL)
        all &= is_source_member(member);
    return all ? 0
               : fail(EINVAL,
                      "may have the lists \"variables\", \"sockets\", \"command\", \"reads\", \"unless\", "
                      "\"keys\", \"passes\", \"when\" and, of destinations, \"allow\", the switches "
                      "\"isSocket\" and "
                      "\"isDefault\", the "
                      "objects \"settings\" and \"environment\", and an expression in \"match\"");
}

static int validate_reviewed_path(const struct entry *entry)
{
    const char *path = entry->text + (*entry->text == '!');
    if (!stays_beneath(path) || *path == '~' || text_starts_with(path, "./") || text_starts_with(path, "**"))
        return fail(EINVAL, "must be the end of a path, such as .vscode/tasks.json; it matches at any depth");
    return validate_blocked_path(entry);
}

static int validate_reviewed_settings(const struct entry *entry)
{
    TRY(validate_reviewed_path(entry));
    return all_stay_beneath(entry->value)
               ? 0
               : fail(EINVAL, "must be a list of settings, such as [\"editor/theme\"]");
}

static int validate_name(const struct entry *entry)
{
    if (strchr(entry->text, '/') || strstr(entry->text, "**"))
        return fail(EINVAL, "must be one name, not a path");
    return validate_allowed_path(entry);
}

static int validate_briefing_file(const struct entry *entry)
{
    return stays_beneath(entry->text) && (cJSON_IsString(entry->value) || cJSON_IsObject(entry->value))
               ? 0
               : fail(EINVAL, "must be a relative path, with a string or an object to write there");
}

static int validate_briefing_variable(const struct entry *entry)
{
    TRY(validate_variable(entry));
    const cJSON *value = entry->value;
    bool adds = json_string(value, "add", NULL) && cJSON_GetArraySize(value) == 2 &&
                (json_string(value, "separator", NULL) || json_string(value, "toList", NULL));
    return adds || cJSON_IsString(value)
               ? 0
               : fail(EINVAL, "must be a string, or have \"add\" and either \"separator\" or \"toList\"");
}

static int validate_expression(const struct entry *entry)
{
    regex_t expression;
    if (regcomp(&expression, entry->text, REG_EXTENDED) != 0)
        return fail(EINVAL, "is not a POSIX extended regular expression");
    regfree(&expression);
    return 0;
}

const struct key policy_keys[] = {
    {"", "$schema", KEY_NOTE},
    {"", "extends", KEY_EXTENDS, .policies_only = true},
    {"", "workspace", KEY_SECTION, .policies_only = true},
    {"workspace", "root", KEY_STRING, LIST_WORKSPACE, validate_root},
    {"workspace", "readOnlyOutsideRoot", KEY_BOOLEAN, SWITCH_WRITABLE_OUTSIDE_ROOT},
    {"", "filesystem", KEY_SECTION},
    {"filesystem", "allowedReadPaths", KEY_LIST, LIST_READ, validate_allowed_path},
    {"filesystem", "allowedWritePaths", KEY_LIST, LIST_WRITE, validate_allowed_path},
    {"filesystem", "blockedReadPaths", KEY_LIST, LIST_BLOCKED_READ, validate_blocked_path},
    {"filesystem", "blockedWritePaths", KEY_LIST, LIST_BLOCKED_WRITE, validate_blocked_path},
    {"filesystem", "secretFiles", KEY_LIST, LIST_SECRET_FILES, validate_blocked_path, .profiles_only = true},
    {"filesystem", "secretDirectories", KEY_LIST, LIST_SECRET_DIRECTORIES, validate_blocked_path,
     .profiles_only = true},
    {"filesystem", "dependencies", KEY_LIST, LIST_DEPENDENCIES, validate_reviewed_path,
     .profiles_only = true},
    {"filesystem", "logins", KEY_MAP, LIST_LOGINS, validate_login, .profiles_only = true},
    {"filesystem", "secretContents", KEY_MAP, LIST_SECRET_CONTENTS, validate_secret_contents,
     .profiles_only = true},
    {"filesystem", "unsearched", KEY_LIST, LIST_UNSEARCHED, .profiles_only = true},
    {"filesystem", "relocations", KEY_MAP, LIST_RELOCATIONS, validate_relocation, .profiles_only = true},
    {"filesystem", "pathVariables", KEY_LIST, LIST_PATH_VARIABLES, validate_variable, .profiles_only = true},
    {"filesystem", "installationVariables", KEY_LIST, LIST_INSTALLATION_VARIABLES, validate_variable,
     .profiles_only = true},
    {"filesystem", "quietReadPaths", KEY_LIST, LIST_QUIET_READS, validate_blocked_path,
     .profiles_only = true},
    {"filesystem", "quietWritePaths", KEY_LIST, LIST_QUIET_WRITES, validate_blocked_path,
     .profiles_only = true},
    {"filesystem", "quietListings", KEY_LIST, LIST_QUIET_LISTINGS, validate_root, .profiles_only = true},
    {"filesystem", "listings", KEY_LIST, LIST_LISTINGS, validate_root, .profiles_only = true},
    {"filesystem", "buildPaths", KEY_MAP, LIST_BUILD_PATHS, validate_build_paths, .profiles_only = true},
    {"filesystem", "privatePaths", KEY_LIST, LIST_PRIVATE_PATHS, validate_root, .profiles_only = true},
    {"filesystem", "madeDirectories", KEY_LIST, LIST_MADE_DIRECTORIES, validate_root, .profiles_only = true},
    {"filesystem", "ownSettings", KEY_LIST, LIST_OWN_SETTINGS, validate_root, .profiles_only = true},
    {"filesystem", "watchedSettings", KEY_LIST, LIST_AGENT_STATE, validate_root, .profiles_only = true},
    {"filesystem", "harmlessSettings", KEY_LIST, LIST_HARMLESS_STATE, .profiles_only = true},
    {"filesystem", "reviewedPaths", KEY_LIST, LIST_REVIEWED_PATHS, validate_reviewed_path,
     .profiles_only = true},
    {"filesystem", "reviewedSettings", KEY_MAP, LIST_REVIEWED_SETTINGS, validate_reviewed_settings,
     .profiles_only = true},
    {"", "git", KEY_SECTION, .profiles_only = true},
    {"git", "directories", KEY_LIST, LIST_GIT_DIRECTORIES, validate_name, .profiles_only = true},
    {"git", "harmlessSettings", KEY_LIST, LIST_GIT_HARMLESS, .profiles_only = true},
    {"git", "addressSettings", KEY_LIST, LIST_GIT_ADDRESSES, .profiles_only = true},
    {"git", "programSettings", KEY_LIST, LIST_GIT_PROGRAMS, .profiles_only = true},
    {"git", "hooks", KEY_LIST, LIST_GIT_HOOKS, validate_name, .profiles_only = true},
    {"", "commands", KEY_SECTION, .policies_only = true},
    {"commands", "allowlist", KEY_LIST, LIST_COMMANDS_ALLOWED, validate_command},
    {"commands", "denylist", KEY_LIST, LIST_COMMANDS_DENIED, validate_command},
    {"", "actions", KEY_MAP, LIST_ACTIONS, validate_action, .policies_only = true},
    {"", "network", KEY_SECTION},
    {"network", "egress", KEY_CHOICE, SWITCH_EGRESS_OPEN, .choices = {"deny-by-default", "allow"},
     .policies_only = true},
    {"network", "allow", KEY_LIST, LIST_NETWORK_ALLOWED, validate_destination},
    {"network", "allowPrivate", KEY_LIST, LIST_NETWORK_PRIVATE, validate_private},
    {"network", "deny", KEY_LIST, LIST_NETWORK_DENIED, validate_destination},
    {"network", "listen", KEY_LIST, LIST_LISTEN, validate_listener},
    {"network", "mocks", KEY_MAP, LIST_MOCKS, validate_mock, .policies_only = true},
    {"network", "quiet", KEY_LIST, LIST_QUIET_SOCKETS, validate_destination, .profiles_only = true},
    {"network", "discover", KEY_MAP, LIST_DISCOVERED, validate_source, .profiles_only = true},
    {"", "identity", KEY_SECTION},
    {"identity", "tokenScope", KEY_CHOICE, SWITCH_INHERIT_TOKENS, .choices = {"task-only", "inherit"},
     .policies_only = true},
    {"identity", "passEnv", KEY_LIST, LIST_PASSED_VARIABLES, validate_variable},
    {"identity", "tokenCommands", KEY_MAP, LIST_TOKEN_COMMANDS, validate_token_command,
     .policies_only = true},
    {"identity", "durationMinutes", KEY_MINUTES, .policies_only = true},
    {"", "limits", KEY_SECTION, .policies_only = true},
    {"limits", "memoryMB", KEY_LIMIT, LIMIT_MEMORY, .policies_only = true},
    {"limits", "processes", KEY_LIMIT, LIMIT_PROCESSES, .policies_only = true},
    {"limits", "cpus", KEY_LIMIT, LIMIT_CPUS, .policies_only = true},
    {"limits", "scratchMB", KEY_LIMIT, LIMIT_SCRATCH, .policies_only = true},
    {"", "profiles", KEY_LIST, LIST_PROFILES, .policies_only = true},
    {"", "baseline", KEY_BOOLEAN, SWITCH_NO_BASELINE, .policies_only = true},
    {"", "tripwires", KEY_TRIPWIRES, .policies_only = true},
    {"", "retries", KEY_RETRIES, .policies_only = true},
    {"", "faults", KEY_FAULTS, .policies_only = true},
    {"", "tools", KEY_TOOLS, .policies_only = true},
    {"", "installed", KEY_LIST, LIST_INSTALLED, .profiles_only = true},
    {"", "launched", KEY_LIST, LIST_LAUNCHED, .profiles_only = true},
    {"", "advice", KEY_NOTE, .profiles_only = true},
    {"", "arguments", KEY_LIST, LIST_ARGUMENTS, .profiles_only = true},
    {"", "briefing", KEY_SECTION, .profiles_only = true},
    {"briefing", "files", KEY_MAP, LIST_BRIEFING_FILES, validate_briefing_file, .profiles_only = true},
    {"briefing", "directories", KEY_LIST, LIST_BRIEFING_DIRECTORIES, validate_root, .profiles_only = true},
    {"briefing", "arguments", KEY_LIST, LIST_BRIEFING_ARGUMENTS, .profiles_only = true},
    {"briefing", "variables", KEY_MAP, LIST_BRIEFING_VARIABLES, validate_briefing_variable,
     .profiles_only = true},
    {"briefing", "appendTo", KEY_LIST, LIST_BRIEFING_APPENDED, validate_root, .profiles_only = true},
    {"briefing", "unless", KEY_STRING, LIST_BRIEFING_UNLESS, validate_expression, .profiles_only = true},
    {"briefing", "unlessIn", KEY_LIST, LIST_BRIEFING_UNLESS_IN, validate_root, .profiles_only = true},
    {"", "toolSettings", KEY_MAP, LIST_TOOL_SETTINGS, validate_tool_settings, .profiles_only = true},
    {"", "toolchains", KEY_MAP, LIST_TOOLCHAINS, validate_toolchain, .profiles_only = true},
    {"", "caches", KEY_MAP, LIST_CACHES, validate_cache, .profiles_only = true},
    {"", "downloads", KEY_MAP, LIST_DOWNLOADS, validate_downloads, .profiles_only = true},
    {"", "cacheSeeds", KEY_MAP, LIST_CACHE_SEEDS, validate_cache_seed, .profiles_only = true},
    {"", "cacheLinks", KEY_MAP, LIST_CACHE_LINKS, validate_cache_link, .profiles_only = true},
    {"", "readOnlyCaches", KEY_MAP, LIST_READ_ONLY_CACHES, validate_cache, .profiles_only = true},
    {"", "options", KEY_MAP, LIST_OPTIONS, validate_options, .profiles_only = true},
    {"", "environment", KEY_MAP, LIST_ENVIRONMENT, validate_variable_with_text, .profiles_only = true},
    {"", "programs", KEY_PROGRAMS, .profiles_only = true},
};

const size_t policy_key_count = ARRAY_LENGTH(policy_keys);

const struct key *key_named(const char *section, const char *name)
{
    for (const struct key *key = policy_keys; key < policy_keys + policy_key_count; key++)
        if (text_equal(key->name, name) && text_equal(key->section, section))
            return key;
    return NULL;
}

cJSON *key_value(const cJSON *document, const struct key *key)
{
    return json_member(*key->section ? json_member(document, key->section) : document, key->name);
}

char *key_dotted(const struct key *key)
{
    return format_string("%s%s%s", key->section, *key->section ? "." : "", key->name);
}

enum entry_kind key_entry_kind(const struct key *key)
{
    if (key->target == LIST_ARGUMENTS || text_equal(key->section, "briefing"))
        return ENTRY_TEXT;
    if (key->validate == validate_variable || key->validate == validate_source)
        return ENTRY_NAME;
    if (key->validate == validate_blocked_path)
        return ENTRY_BLOCKED_PATH;
    if (key->validate == validate_command || key->validate == validate_action)
        return ENTRY_COMMAND;
    if (text_equal(key->section, "network"))
        return ENTRY_DESTINATION;
    return text_equal(key->section, "filesystem") || key->target == LIST_WORKSPACE ? ENTRY_ALLOWED_PATH
                                                                                   : ENTRY_NAME;
}

static int validate_target_path(const struct entry *entry)
{
    return *entry->text == '!' ? fail(EINVAL, "only a blocking list takes an exception")
                               : pattern_validate(entry->text, PATTERN_BLOCKING);
}

static int validate_target_destination(const struct entry *entry)
{
    struct destination destination;
    TRY(destination_parse(entry->text, &destination));
    if (destination_is_wildcard(&destination))
        return fail(EINVAL, "that is no destination; write 0.0.0.0/0 or ::/0 for every address");
    return destination.endpoint.port == PK_DNS_PORT
               ? fail(EINVAL,
                      "DNS goes to picket's resolver, and never there; name the host that is looked up")
               : 0;
}

static const struct target_kind {
    const char *key;
    int (*validate)(const struct entry *entry);
} target_kinds[] = {
    {"path", validate_target_path},
    {"command", validate_command},
    {"connect", validate_target_destination},
};

int target_read(struct policy *policy, const cJSON *object, const char *what, const char *rule,
                enum policy_list paths)
{
    const char *file = policy->file;
    const struct target_kind *kind = NULL;
    size_t count = 0;
    for (size_t index = 0; index < ARRAY_LENGTH(target_kinds); index++)
        if (json_member(object, target_kinds[index].key)) {
            kind = &target_kinds[index];
            count++;
        }
    if (count != 1)
        return source_reject(file, object, "%s needs exactly one of \"path\", \"command\" and \"connect\"",
                             what);
    TRY(policy_count_rule(policy, object));
    const cJSON *target = json_member(object, kind->key);
    struct entry entry = {json_string(object, kind->key, ""), object,
                          strings_keep(&policy->owned, copy_string(rule)), file, source_line(target)};
    if (!*entry.text)
        return source_reject(file, target, "%s's \"%s\" must be a string, and not empty", what, kind->key);
    if (kind->validate(&entry) < 0) {
        typos_explain(kind->validate == validate_target_destination ? ENTRY_DESTINATION : ENTRY_TEXT,
                      entry.text);
        return entry_blame(&entry);
    }
    vector_push(&policy->lists[paths + (kind - target_kinds)], entry);
    return 0;
}
