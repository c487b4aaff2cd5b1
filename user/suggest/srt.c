#include "suggest/srt.h"

#include "base/error.h"
#include "base/text.h"
#include "policy/credentials.h"
#include "policy/pattern.h"
#include "policy/resolve.h"
#include "policy/search.h"
#include "policy/source.h"
#include "remedy/policy_text.h"

#define NO_PROXY "picket has no proxy: the kernel judges each connection"
#define NO_MASKING "picket cannot mask a credential; identity.tokenCommands can mint a short-lived one"

struct conversion {
    const char *file;
    const cJSON *settings;
    const struct context *context;
    cJSON *policy;
    strings *notes;
    const char *field; // The one being converted.
};

static void report(struct conversion *conversion, const cJSON *value, const char *outcome, const char *cause)
{
    AUTO_FREE char *text = cJSON_IsString(value) && !value->string ? json_text(value) : NULL;
    strings_format(conversion->notes, "%s:%d: %s: %s%s%.200s: %s", conversion->file, source_line(value),
                   outcome, conversion->field, text ? " " : "", text ? text : "", cause);
}

static void drop(struct conversion *conversion, const cJSON *value, const char *cause)
{
    report(conversion, value, "not carried over", cause);
}

static bool add_entry(struct conversion *conversion, const cJSON *value, const char *section, const char *key,
                      const char *entry)
{
    bool is_valid = policy_takes_entry(section, key, entry);
    if (is_valid)
        policy_add_entry(conversion->policy, section, key, entry);
    else
        drop(conversion, value, error_message());
    return is_valid;
}

// srt starts every relative path at the current directory, where picket lets a bare name match anywhere.
// It also ignores a final /**, and reads **.pem as **/*.pem. Returns a string to free.
static char *convert_path(const char *path)
{
    struct buffer entry = {0};
    bool is_in_home = *path == '~' && (!path[1] || path[1] == '/');
    buffer_add_string(&entry, *path == '/' ? "" : is_in_home ? "~" : ".");
    AUTO_FREE char *components = copy_string(path + is_in_home);
    for (char *rest = components, *name; (name = strsep(&rest, "/"));) {
        if (text_starts_with(name, "**") && name[2])
            buffer_format(&entry, "/**/%s", name + 1);
        else if (*name && !text_equal(name, ".") && !(text_equal(name, "**") && !rest))
            buffer_format(&entry, "/%s", name);
    }
    buffer_add_string(&entry, entry.length ? "" : "/");
    return buffer_take(&entry);
}

static void allow_domain(struct conversion *conversion, const cJSON *item)
{
    add_entry(conversion, item, "network", "allow", item->valuestring);
}

static void deny_domain(struct conversion *conversion, const cJSON *item)
{
    const char *text = item->valuestring;
    if (!text_equal(text, "*") && !text_starts_with(text, "*:")) {
        add_entry(conversion, item, "network", "deny", text);
        return;
    }
    AUTO_FREE char *ipv4 = format_string("0.0.0.0/0%s", text + 1);
    AUTO_FREE char *ipv6 = format_string("[::]/0%s", text + 1);
    if (add_entry(conversion, item, "network", "deny", ipv4))
        add_entry(conversion, item, "network", "deny", ipv6);
}

static void allow_socket(struct conversion *conversion, const cJSON *item)
{
    AUTO_FREE char *path = convert_path(item->valuestring);
    AUTO_FREE char *entry = format_string("unix:%s", path);
    if (add_entry(conversion, item, "network", "allow", entry))
        report(conversion, item, "changed", "srt ignores this on Linux, and picket opens the socket");
}

static void deny_reading(struct conversion *conversion, const cJSON *item)
{
    AUTO_FREE char *entry = convert_path(item->valuestring);
    if (text_equal(entry, "/"))
        drop(conversion, item, "picket denies what is not listed anyway, but for the system's own files");
    else
        add_entry(conversion, item, "filesystem", "blockedReadPaths", entry);
}

// Only an entry without wildcards reopens a blocked place by itself.
static void allow_over_blocks(struct conversion *conversion, const cJSON *item, const char *key,
                              const char *blocks)
{
    AUTO_FREE char *entry = convert_path(item->valuestring);
    AUTO_FREE char *exception = format_string("!%s", entry);
    if (!text_equal(entry, ".") && add_entry(conversion, item, "filesystem", key, entry) &&
        strpbrk(entry, "*?[") && json_member(json_member(conversion->policy, "filesystem"), blocks))
        add_entry(conversion, item, "filesystem", blocks, exception);
}

static void allow_reading(struct conversion *conversion, const cJSON *item)
{
    allow_over_blocks(conversion, item, "allowedReadPaths", "blockedReadPaths");
}

static void deny_writing(struct conversion *conversion, const cJSON *item)
{
    AUTO_FREE char *entry = convert_path(item->valuestring);
    // The workspace would reopen itself.
    add_entry(conversion, item, "filesystem", "blockedWritePaths", text_equal(entry, ".") ? "./*" : entry);
}

static const cJSON *setting_named(const cJSON *settings, const char *name)
{
    const char *dot = strchr(name, '.');
    AUTO_FREE char *section = dot ? must(strndup(name, (size_t)(dot - name))) : NULL;
    return dot ? json_member(json_member(settings, section), dot + 1) : json_member(settings, name);
}

// Its literal part is resolved, or NULL if the path is not usable.
static struct pattern locate(const struct conversion *conversion, const cJSON *item)
{
    AUTO_FREE char *entry = cJSON_IsString(item) ? convert_path(item->valuestring) : NULL;
    if (!entry || pattern_validate(entry, PATTERN_ALLOWING) < 0)
        return (struct pattern){0};
    const struct context *context = conversion->context;
    struct pattern pattern = pattern_split(entry, PATTERN_ALLOWING, context);
    AUTO_FREE char *unresolved = pattern.literal;
    pattern.literal = unresolved ? resolve_path(&(struct resolve_options){0}, unresolved) : NULL;
    return pattern;
}

// Whether any entry of one of srt's lists covers the path.
static bool list_covers(const struct conversion *conversion, const char *list, const char *path)
{
    json_each(item, setting_named(conversion->settings, list)) {
        AUTO_PATTERN struct pattern pattern = locate(conversion, item);
        if (pattern.literal && search_covers(pattern.literal, pattern.wildcards, path))
            return true;
    }
    return false;
}

// In srt denyWrite always wins, while in picket an allowed path beneath a blocked one reopens itself.
static void allow_writing(struct conversion *conversion, const cJSON *item)
{
    AUTO_PATTERN struct pattern pattern = locate(conversion, item);
    if (pattern.literal && list_covers(conversion, "filesystem.denyWrite", pattern.literal))
        drop(conversion, item, "denyWrite overrules it");
    else
        allow_over_blocks(conversion, item, "allowedWritePaths", "blockedWritePaths");
}

static void deny_credential_file(struct conversion *conversion, const cJSON *item)
{
    const cJSON *path = json_member(item, "path");
    if (!cJSON_IsString(path)) {
        drop(conversion, item, "it has no \"path\"");
        return;
    }
    deny_reading(conversion, path);
    if (!text_equal(json_string(item, "mode", ""), "deny"))
        report(conversion, item, "changed", "the file is blocked; " NO_MASKING);
}

static void deny_variable(struct conversion *conversion, const cJSON *item)
{
    const char *name = json_string(item, "name", "");
    AUTO_FREE char *cause = format_string(
        "picket does not take %.100s for a credential, and passes it on; unset it before the run", name);
    if (!variable_is_credential(name))
        drop(conversion, item, cause);
    else if (!text_equal(json_string(item, "mode", ""), "deny"))
        report(conversion, item, "changed", "the variable is removed; " NO_MASKING);
}

// A field has items to convert, or a cause for being dropped, or neither: then picket behaves so anyway.
// Later rows see what earlier ones added.
static const struct field {
    const char *name;
    void (*convert_item)(struct conversion *conversion, const cJSON *item);
    const char *cause;
    bool has_objects;
} fields[] = {
    {"network.allowedDomains", allow_domain},
    {"network.deniedDomains", deny_domain},
    {"network.deniedResolvedAddresses", deny_domain},
    {"network.allowUnixSockets", allow_socket},
    {"network.strictAllowlist"},
    {"network.allowLocalBinding"},
    {"network.allowAllUnixSockets", .cause = "list each socket in network.allow, as unix:PATH"},
    {"network.deniedDomainReasons", .cause = "`picket why` names the rule instead"},
    {"network.httpProxyPort", .cause = NO_PROXY},
    {"network.socksProxyPort", .cause = NO_PROXY},
    {"network.mitmProxy", .cause = NO_PROXY},
    {"network.parentProxy", .cause = NO_PROXY},
    {"network.tlsTerminate", .cause = NO_PROXY},
    {"network.allowMachLookup", .cause = "it is for macOS"},
    {"filesystem.denyRead", deny_reading},
    {"filesystem.allowRead", allow_reading},
    {"filesystem.allowWrite", allow_writing},
    {"filesystem.denyWrite", deny_writing},
    {"filesystem.allowGitConfig"},
    {"filesystem.disabled", .cause = "file rules always apply; `run --audit` only logs them"},
    {"credentials.files", deny_credential_file, .has_objects = true},
    {"credentials.envVars", deny_variable, .has_objects = true},
    {"credentials.allowPlaintextInject", .cause = NO_MASKING},
    {"credentials.awsPairs", .cause = NO_MASKING},
    {"credentials.sigv4", .cause = NO_MASKING},
    {"ignoreViolations", .cause = "picket logs every denial"},
    {"enableWeakerNestedSandbox", .cause = "picket has no weaker mode"},
    {"enableWeakerNetworkIsolation", .cause = "it is for macOS"},
    {"allowAppleEvents", .cause = "it is for macOS"},
    {"allowPty"},
    {"mandatoryDenySearchDepth", .cause = "picket searches no tree: a rule holds at any depth"},
};

static bool has_effect(const cJSON *value)
{
    return !cJSON_IsFalse(value) && !cJSON_IsNull(value) &&
           !((cJSON_IsArray(value) || cJSON_IsObject(value)) && !value->child);
}

static int convert_field(struct conversion *conversion, const struct field *field, const cJSON *value)
{
    conversion->field = field->name;
    if (!field->convert_item) {
        if (field->cause && has_effect(value))
            drop(conversion, value, field->cause);
        return 0;
    }
    bool is_well_formed = cJSON_IsArray(value);
    json_each(item, value)
        is_well_formed &=
            field->has_objects ? cJSON_IsObject(item) : cJSON_IsString(item) && *item->valuestring;
    if (!is_well_formed)
        return fail(EINVAL, "%s:%d: %s must be a list of %s", conversion->file, source_line(value),
                    field->name, field->has_objects ? "objects" : "strings, none of them empty");
    json_each(item, value)
        field->convert_item(conversion, item);
    return 0;
}

static void drop_if_unlisted(struct conversion *conversion, const char *section, const cJSON *value)
{
    AUTO_FREE char *name = format_string("%s%s%.100s", section, *section ? "." : "", value->string);
    conversion->field = name;
    bool is_listed = false;
    for (size_t index = 0; index < ARRAY_LENGTH(fields); index++)
        is_listed |= text_equal(fields[index].name, name);
    if (!is_listed)
        drop(conversion, value, "picket has nothing like it");
    else if (setting_named(conversion->settings, name) != value)
        drop(conversion, value, "it is given twice, and only the first was read");
    conversion->field = NULL;
}

static void drop_unlisted(struct conversion *conversion)
{
    json_each(member, conversion->settings) {
        const char *name = member->string;
        if (!text_is_any(name, STRINGS("network", "filesystem", "credentials")) || !cJSON_IsObject(member)) {
            drop_if_unlisted(conversion, "", member);
            continue;
        }
        json_each(inner, member)
            drop_if_unlisted(conversion, name, inner);
    }
}

// srt protects these unasked. picket's baseline has git's hooks and the start-up files in a home.
static void add_mandatory_blocks(struct conversion *conversion)
{
    static const char *const paths[] = {"./.gitmodules", "./.ripgreprc",       "./.mcp.json",     "./.vscode",
                                        "./.idea",       "./.claude/commands", "./.claude/agents"};
    for (size_t index = 0; index < ARRAY_LENGTH(paths); index++)
        policy_add_entry(conversion->policy, "filesystem", "blockedWritePaths", paths[index]);
    bool allows_config = cJSON_IsTrue(setting_named(conversion->settings, "filesystem.allowGitConfig"));
    policy_add_entry(conversion->policy, "filesystem",
                     allows_config ? "allowedWritePaths" : "blockedWritePaths", "./.git/config");
}

int srt_convert(const char *file, const cJSON *settings, const struct context *context, cJSON *policy,
                strings *notes)
{
    struct conversion conversion = {file, settings, context, policy, notes};
    bool is_recognised = false;
    for (size_t index = 0; index < ARRAY_LENGTH(fields); index++)
        is_recognised |= setting_named(settings, fields[index].name) != NULL;
    if (!is_recognised)
        return fail(EINVAL,
                    "%s:1: these are not sandbox-runtime's settings, which have network.allowedDomains and "
                    "filesystem.allowWrite",
                    file);

    // picket's workspace is writable, and srt's current directory only if it is listed.
    if (!list_covers(&conversion, "filesystem.allowWrite", context->workspace) ||
        list_covers(&conversion, "filesystem.denyWrite", context->workspace))
        policy_add_entry(policy, "filesystem", "blockedWritePaths", "./*");
    for (size_t index = 0; index < ARRAY_LENGTH(fields); index++) {
        const cJSON *value = setting_named(settings, fields[index].name);
        if (value)
            TRY(convert_field(&conversion, &fields[index], value));
    }
    add_mandatory_blocks(&conversion);
    drop_unlisted(&conversion);
    strings_add(notes,
                "unlike srt, picket opens only the workspace and the system's files for reading, and "
                "removes credentials from the environment; `picket suggest` finds what else is needed");
    return 0;
}
