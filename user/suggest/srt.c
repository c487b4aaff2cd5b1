#include "suggest/srt.h"

#include "base/error.h"
#include "base/text.h"
#include "policy/credentials.h"
#include "policy/source.h"
#include "remedy/policy_text.h"

#define NO_PROXY "picket has no proxy: the kernel judges each connection"
#define NO_MASKING "picket cannot mask a credential; identity.tokenCommands can mint a short-lived one"

struct srt {
    struct importer *importer;
    const cJSON *settings;
    const char *section;  // What comes before a field's name in a note.
    const char *relative; // Where relative paths start.
};

static void drop(struct srt *srt, const cJSON *value, const char *cause)
{
    importer_drop(srt->importer, value, cause);
}

static bool add_entry(struct srt *srt, const cJSON *value, const char *section, const char *key,
                      const char *entry)
{
    return importer_add(srt->importer, value, (struct target){section, key}, entry);
}

// srt starts every relative path at the current directory, where picket lets a bare name match anywhere.
// It also ignores a final /**, and reads **.pem as **/*.pem. Returns a string to free.
static char *convert_path(const struct srt *srt, const char *path)
{
    struct buffer entry = {0};
    bool is_in_home = *path == '~' && (!path[1] || path[1] == '/');
    buffer_add_string(&entry, *path == '/' ? "" : is_in_home ? "~" : srt->relative);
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

static void allow_domain(struct srt *srt, const cJSON *item)
{
    add_entry(srt, item, "network", "allow", item->valuestring);
}

static void deny_domain(struct srt *srt, const cJSON *item)
{
    const char *text = item->valuestring;
    if (!text_equal(text, "*") && !text_starts_with(text, "*:")) {
        add_entry(srt, item, "network", "deny", text);
        return;
    }
    AUTO_FREE char *ipv4 = format_string("0.0.0.0/0%s", text + 1);
    AUTO_FREE char *ipv6 = format_string("[::]/0%s", text + 1);
    if (add_entry(srt, item, "network", "deny", ipv4))
        add_entry(srt, item, "network", "deny", ipv6);
}

static void allow_socket(struct srt *srt, const cJSON *item)
{
    AUTO_FREE char *path = convert_path(srt, item->valuestring);
    AUTO_FREE char *entry = format_string("unix:%s", path);
    if (add_entry(srt, item, "network", "allow", entry))
        importer_note_change(srt->importer, item, "srt ignores this on Linux, and picket opens the socket");
}

static void deny_reading(struct srt *srt, const cJSON *item)
{
    AUTO_FREE char *entry = convert_path(srt, item->valuestring);
    if (text_equal(entry, "/"))
        drop(srt, item, "picket denies what is not listed anyway, but for the system's own files");
    else
        add_entry(srt, item, "filesystem", "blockedReadPaths", entry);
}

// Only an entry without wildcards reopens a blocked place by itself.
static void allow_over_blocks(struct srt *srt, const cJSON *item, const char *key, const char *blocks)
{
    AUTO_FREE char *entry = convert_path(srt, item->valuestring);
    AUTO_FREE char *exception = format_string("!%s", entry);
    if (!text_equal(entry, ".") && add_entry(srt, item, "filesystem", key, entry) && strpbrk(entry, "*?[") &&
        json_member(json_member(srt->importer->policy, "filesystem"), blocks))
        add_entry(srt, item, "filesystem", blocks, exception);
}

static void allow_reading(struct srt *srt, const cJSON *item)
{
    allow_over_blocks(srt, item, "allowedReadPaths", "blockedReadPaths");
}

static void deny_writing(struct srt *srt, const cJSON *item)
{
    AUTO_FREE char *entry = convert_path(srt, item->valuestring);
    // The workspace would reopen itself.
    add_entry(srt, item, "filesystem", "blockedWritePaths", text_equal(entry, ".") ? "./*" : entry);
}

static const cJSON *setting_named(const cJSON *settings, const char *name)
{
    const char *dot = strchr(name, '.');
    AUTO_FREE char *section = dot ? must(strndup(name, (size_t)(dot - name))) : NULL;
    return dot ? json_member(json_member(settings, section), dot + 1) : json_member(settings, name);
}

// Whether any entry of one of srt's lists covers the path.
static bool list_covers(const struct srt *srt, const char *list, const char *path)
{
    json_each(item, setting_named(srt->settings, list)) {
        AUTO_FREE char *entry = cJSON_IsString(item) ? convert_path(srt, item->valuestring) : NULL;
        if (entry && importer_covers(srt->importer, entry, path))
            return true;
    }
    return false;
}

// In srt denyWrite always wins, while in picket an allowed path beneath a blocked one reopens itself.
static void allow_writing(struct srt *srt, const cJSON *item)
{
    AUTO_FREE char *entry = convert_path(srt, item->valuestring);
    AUTO_PATTERN struct pattern pattern = importer_locate(srt->importer, entry);
    if (pattern.literal && list_covers(srt, "filesystem.denyWrite", pattern.literal))
        drop(srt, item, "denyWrite overrules it");
    else
        allow_over_blocks(srt, item, "allowedWritePaths", "blockedWritePaths");
}

static void deny_credential_file(struct srt *srt, const cJSON *item)
{
    const cJSON *path = json_member(item, "path");
    if (!cJSON_IsString(path)) {
        drop(srt, item, "it has no \"path\"");
        return;
    }
    deny_reading(srt, path);
    if (!text_equal(json_string(item, "mode", ""), "deny"))
        importer_note_change(srt->importer, item, "the file is blocked; " NO_MASKING);
}

static void deny_variable(struct srt *srt, const cJSON *item)
{
    const char *name = json_string(item, "name", "");
    AUTO_FREE char *cause = format_string(
        "picket does not take %.100s for a credential, and passes it on; unset it before the run", name);
    if (!variable_is_credential(name))
        drop(srt, item, cause);
    else if (!text_equal(json_string(item, "mode", ""), "deny"))
        importer_note_change(srt->importer, item, "the variable is removed; " NO_MASKING);
}

// A field has items to convert, or a cause for being dropped, or neither: then picket behaves so anyway.
// Later rows see what earlier ones added.
static const struct field {
    const char *name;
    void (*convert_item)(struct srt *srt, const cJSON *item);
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
    // Only in Claude Code's "sandbox".
    {"enabled", .cause = "Claude Code's own sandbox cannot start inside picket; turn it off"},
    {"failIfUnavailable", .cause = "Claude Code's own sandbox cannot start inside picket; turn this off"},
    {"autoAllowBashIfSandboxed"},
    {"excludedCommands", .cause = "no command runs outside picket"},
    {"allowUnsandboxedCommands", .cause = "no command runs outside picket"},
    {"mandatoryDenySearchDepth", .cause = "picket searches no tree: a rule holds at any depth"},
};

static bool has_effect(const cJSON *value)
{
    return !cJSON_IsFalse(value) && !cJSON_IsNull(value) &&
           !((cJSON_IsArray(value) || cJSON_IsObject(value)) && !value->child);
}

static int convert_field(struct srt *srt, const struct field *field, const cJSON *value)
{
    AUTO_FREE char *name = format_string("%s%s", srt->section, field->name);
    srt->importer->field = name;
    if (!field->convert_item) {
        if (field->cause && has_effect(value))
            drop(srt, value, field->cause);
        return 0;
    }
    bool is_well_formed = cJSON_IsArray(value);
    json_each(item, value)
        is_well_formed &=
            field->has_objects ? cJSON_IsObject(item) : cJSON_IsString(item) && *item->valuestring;
    if (!is_well_formed)
        return fail(EINVAL, "%s:%d: %s must be a list of %s", srt->importer->file, source_line(value), name,
                    field->has_objects ? "objects" : "strings, none of them empty");
    json_each(item, value)
        field->convert_item(srt, item);
    return 0;
}

static void drop_if_unlisted(struct srt *srt, const char *section, const cJSON *value)
{
    AUTO_FREE char *name = format_string("%s%s%.100s", section, *section ? "." : "", value->string);
    AUTO_FREE char *field = format_string("%s%s", srt->section, name);
    srt->importer->field = field;
    bool is_listed = false;
    for (size_t index = 0; index < ARRAY_LENGTH(fields); index++)
        is_listed |= text_equal(fields[index].name, name);
    if (!is_listed)
        drop(srt, value, "picket has nothing like it");
    else if (setting_named(srt->settings, name) != value)
        drop(srt, value, "it is given twice, and only the first was read");
}

static void drop_unlisted(struct srt *srt)
{
    json_each(member, srt->settings) {
        const char *name = member->string;
        if (!text_is_any(name, STRINGS("network", "filesystem", "credentials")) || !cJSON_IsObject(member)) {
            drop_if_unlisted(srt, "", member);
            continue;
        }
        json_each(inner, member)
            drop_if_unlisted(srt, name, inner);
    }
}

// srt protects these unasked. picket's baseline has git's hooks and the start-up files in a home.
static void add_mandatory_blocks(struct srt *srt)
{
    static const char *const paths[] = {"./.gitmodules", "./.ripgreprc",       "./.mcp.json",     "./.vscode",
                                        "./.idea",       "./.claude/commands", "./.claude/agents"};
    for (size_t index = 0; index < ARRAY_LENGTH(paths); index++)
        policy_add_entry(srt->importer->policy, "filesystem", "blockedWritePaths", paths[index]);
    bool allows_config = cJSON_IsTrue(setting_named(srt->settings, "filesystem.allowGitConfig"));
    policy_add_entry(srt->importer->policy, "filesystem",
                     allows_config ? "allowedWritePaths" : "blockedWritePaths", "./.git/config");
}

static int convert_fields(struct srt *srt)
{
    for (size_t index = 0; index < ARRAY_LENGTH(fields); index++) {
        const cJSON *value = setting_named(srt->settings, fields[index].name);
        if (value)
            TRY(convert_field(srt, &fields[index], value));
    }
    drop_unlisted(srt);
    return 0;
}

int srt_convert_section(struct importer *importer, const cJSON *section, const char *relative)
{
    struct srt srt = {importer, section, "sandbox.", relative};
    if (list_covers(&srt, "filesystem.denyWrite", importer->defaults->context.workspace))
        policy_add_entry(importer->policy, "filesystem", "blockedWritePaths", "./*");
    return convert_fields(&srt);
}

int srt_convert(struct importer *importer, const cJSON *settings)
{
    struct srt srt = {importer, settings, "", "."};
    bool is_recognised = false;
    for (size_t index = 0; index < ARRAY_LENGTH(fields); index++)
        is_recognised |= strchr(fields[index].name, '.') && setting_named(settings, fields[index].name);
    if (!is_recognised)
        return fail(EINVAL,
                    "%s:1: these are not sandbox-runtime's settings, which have network.allowedDomains and "
                    "filesystem.allowWrite, nor Claude Code's, which have permissions",
                    importer->file);

    // picket's workspace is writable, and srt's current directory only if it is listed.
    const char *workspace = importer->defaults->context.workspace;
    if (!list_covers(&srt, "filesystem.allowWrite", workspace) ||
        list_covers(&srt, "filesystem.denyWrite", workspace))
        policy_add_entry(importer->policy, "filesystem", "blockedWritePaths", "./*");
    TRY(convert_fields(&srt));
    add_mandatory_blocks(&srt);
    strings_add(importer->notes,
                "unlike srt, picket opens only the workspace and the system's files for reading, and "
                "removes credentials from the environment; `picket suggest` finds what else is needed");
    return 0;
}
