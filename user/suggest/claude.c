#include "suggest/claude.h"

#include <ctype.h>

#include "automaton/glob.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/destination.h"
#include "policy/source.h"
#include "remedy/policy_text.h"
#include "suggest/srt.h"

#define PROFILE "claude"
#define HTTPS_PORT 443
// Of an IPv4 address in its IPv6-mapped form.
#define MAPPED_PREFIX_BITS 96

enum tool {
    TOOL_MALFORMED,
    TOOL_OTHER,
    TOOL_BASH,
    TOOL_READ,
    TOOL_EDIT,
    TOOL_FETCH,
};

// `Tool` or `Tool(pattern)`.
struct rule {
    enum tool tool;
    char *pattern; // NULL for every use of the tool.
};

static void rule_free(struct rule *rule)
{
    free(rule->pattern);
}

// Claude Code itself consults only Read and Edit for paths. Whoever wrote one of the others meant the same.
static enum tool tool_named(const char *name)
{
    if (text_is_any(name, STRINGS("Read", "Glob", "Grep", "LS", "NotebookRead")))
        return TOOL_READ;
    if (text_is_any(name, STRINGS("Edit", "Write", "MultiEdit", "NotebookEdit")))
        return TOOL_EDIT;
    return text_equal(name, "Bash") ? TOOL_BASH : text_equal(name, "WebFetch") ? TOOL_FETCH : TOOL_OTHER;
}

static struct rule read_rule(const char *text)
{
    size_t length = strlen(text), name_length = strcspn(text, "(");
    AUTO_FREE char *name = must(strndup(text, name_length));
    bool is_name = !strchr(name, ' ') && (isupper((unsigned char)*name) || strpbrk(name, "*_"));
    if (!is_name || (name_length < length && text[length - 1] != ')'))
        return (struct rule){TOOL_MALFORMED};
    if (name_length == length)
        return (struct rule){tool_named(name)};
    struct buffer pattern = {0};
    const char *start = text + name_length + 1, *end = text + length - 1;
    for (start += strspn(start, " "); end > start && end[-1] == ' ';)
        end--;
    for (const char *at = start; at < end; at++)
        if (*at != '\\' || !strchr("()", at[1]))
            buffer_add_byte(&pattern, *at);
    return (struct rule){tool_named(name), pattern.length ? buffer_take(&pattern) : NULL};
}

static bool denies_host(const struct destination *denied, const char *entry)
{
    struct destination needed;
    if (destination_parse(entry, &needed) < 0 ||
        (denied->endpoint.port && denied->endpoint.port != HTTPS_PORT))
        return false;
    if (denied->kind == DESTINATION_ADDRESS)
        return !denied->prefix_bits || denied->prefix_bits == MAPPED_PREFIX_BITS;
    return denied->kind == DESTINATION_HOST &&
           (denied->is_subdomains ? host_name_is_within(needed.host, denied->host)
                                  : text_equal(needed.host, denied->host));
}

static char *find_objection(const void *context, struct target target, const char *entry)
{
    const struct claude *claude = context;
    if (text_equal(target.section, "filesystem"))
        return claude_object_to_path(claude, target.key, entry);
    struct destination denied;
    if (!text_equal(target.key, "deny") || destination_parse(entry, &denied) < 0)
        return NULL;
    vector_each(profile, &claude->importer->defaults->profiles)
        vector_each(allowed, &profile->policy.lists[LIST_NETWORK_ALLOWED])
            if (text_equal(profile->name, PROFILE) && denies_host(&denied, allowed->text))
                return format_string("Claude Code itself needs %s; all that is not listed is closed anyway",
                                     allowed->text);
    return NULL;
}

// The host of a WebFetch rule, "*" for any, or NULL if it is about something else.
static const char *host_of(const struct rule *rule)
{
    if (!rule->pattern || text_equal(rule->pattern, "*"))
        return "*";
    const char *host = text_starts_with(rule->pattern, "domain:") ? rule->pattern + strlen("domain:") : NULL;
    return host ? host + strspn(host, " ") : NULL;
}

static bool denies_every_fetch(const cJSON *permissions)
{
    json_each(item, json_member(permissions, "deny")) {
        CLEANUP(rule_free) struct rule rule = read_rule(item->valuestring);
        if (rule.tool == TOOL_FETCH && host_of(&rule) && text_equal(host_of(&rule), "*"))
            return true;
    }
    return false;
}

static void allow_host(struct importer *importer, const cJSON *item, const char *host,
                       const cJSON *permissions)
{
    if (!host || text_equal(host, "*")) {
        importer_drop(importer, item, "list each host in network.allow, which opens it to every program");
    } else if (denies_every_fetch(permissions)) {
        importer_drop(importer, item, "a rule that denies overrules it");
    } else if (host_name_is_localhost(host) || text_starts_with(host, "127.")) {
        importer_drop(importer, item,
                      "the sandbox reaches its own servers; for another, list localhost:PORT");
    } else {
        // It fetches over HTTPS, whatever the URL says.
        AUTO_FREE char *entry = format_string("%s:%d", host, HTTPS_PORT);
        importer_add(importer, item, (struct target){"network", "allow"}, entry);
    }
}

// A rule that allows only spares a question, so it needs an entry only for what picket keeps closed.
static void convert_allow(struct claude *claude, const cJSON *item, const cJSON *permissions)
{
    CLEANUP(rule_free) struct rule rule = read_rule(item->valuestring);
    if (rule.tool == TOOL_FETCH) {
        allow_host(claude->importer, item, host_of(&rule), permissions);
    } else if (rule.pattern && (rule.tool == TOOL_READ || rule.tool == TOOL_EDIT)) {
        AUTO_FREE char *entry = claude_path_entry(claude, rule.pattern, CLAUDE_ALLOW);
        claude_allow_path(claude, item, entry, rule.tool == TOOL_EDIT);
    }
}

static void convert_restriction(struct claude *claude, const cJSON *item, enum claude_list list)
{
    struct importer *importer = claude->importer;
    CLEANUP(rule_free) struct rule rule = read_rule(item->valuestring);
    const char *host = rule.tool == TOOL_FETCH ? host_of(&rule) : NULL;
    if (rule.tool == TOOL_MALFORMED)
        importer_drop(importer, item,
                      "it is no rule in Claude Code either; write Tool(pattern), as in Bash(git push *)");
    else if (rule.tool == TOOL_OTHER || !rule.pattern ||
             (rule.tool == TOOL_FETCH && (!host || text_equal(host, "*"))))
        importer_drop(importer, item,
                      "picket judges files, programs and hosts, not tools" CLAUDE_STILL_APPLIES);
    else if (rule.tool == TOOL_BASH)
        claude_restrict_command(importer, item, rule.pattern, list);
    else if (list == CLAUDE_ASK)
        importer_drop(importer, item, "picket asks only about commands" CLAUDE_STILL_APPLIES);
    else if (host)
        importer_add(importer, item, (struct target){"network", "deny"}, host);
    else
        claude_block_path(claude, item, rule.pattern, rule.tool == TOOL_EDIT);
}

static void note_denied_paths(struct claude *claude, const cJSON *permissions)
{
    json_each(item, json_member(permissions, "deny")) {
        CLEANUP(rule_free) struct rule rule = read_rule(item->valuestring);
        if (rule.pattern && *rule.pattern != '!' && (rule.tool == TOOL_READ || rule.tool == TOOL_EDIT))
            strings_keep(rule.tool == TOOL_READ ? &claude->unreadable : &claude->unwritable,
                         claude_path_entry(claude, rule.pattern, CLAUDE_DENY));
    }
}

static void note_blocks(const cJSON *policy, const char *key, strings *list)
{
    json_each(item, json_member(json_member(policy, "filesystem"), key))
        if (*item->valuestring != '!')
            strings_add(list, item->valuestring);
}

// It is a path, not a pattern.
static void add_directory(struct claude *claude, const cJSON *item)
{
    const char *path = item->valuestring;
    bool is_in_home = text_equal(path, "~") || text_starts_with(path, "~/");
    AUTO_FREE char *quoted = glob_quote(path + is_in_home);
    AUTO_FREE char *pattern = format_string("%s%s", is_in_home ? "~" : *path == '/' ? "/" : "./", quoted);
    AUTO_FREE char *entry = claude_path_entry(claude, pattern, CLAUDE_ALLOW);
    claude_allow_path(claude, item, entry, true);
}

static int check_permissions(struct importer *importer, const cJSON *permissions)
{
    json_each(member, permissions) {
        AUTO_FREE char *field = format_string("permissions.%.100s", member->string);
        importer->field = field;
        // Claude Code would take the last, and a list that denies must not be passed over.
        if (json_member(permissions, member->string) != member)
            return fail(EINVAL, "%s:%d: %s is given twice", importer->file, source_line(member), field);
        if (text_is_any(member->string, STRINGS("allow", "ask", "deny", "additionalDirectories"))) {
            bool is_well_formed = cJSON_IsArray(member);
            json_each(item, member)
                is_well_formed &= cJSON_IsString(item);
            if (!is_well_formed)
                return fail(EINVAL, "%s:%d: %s must be a list of strings", importer->file,
                            source_line(member), field);
        } else if (!text_equal(member->string, "defaultMode")) {
            importer_drop(importer, member, "picket has nothing like it");
        } else if (text_is_any(cJSON_GetStringValue(member), STRINGS("dontAsk", "plan"))) {
            importer_drop(importer, member,
                          "in picket all runs that is not denied, unless there is a commands.allowlist");
        }
    }
    return 0;
}

static int check_sections(struct importer *importer, const cJSON *settings)
{
    json_each(member, settings) {
        bool is_read = text_is_any(member->string, STRINGS("permissions", "sandbox"));
        if (is_read && (!cJSON_IsObject(member) || json_member(settings, member->string) != member))
            return fail(EINVAL, "%s:%d: %s must be one object", importer->file, source_line(member),
                        member->string);
        importer->field = member->string;
        if (text_is_any(member->string,
                        STRINGS("deny", "ask", "ignorePatterns", "disallowedTools", "deniedTools")))
            importer_drop(importer, member, "only the rules in \"permissions\" are read");
    }
    return check_permissions(importer, json_member(settings, "permissions"));
}

// A project's settings are about the project, and any others about their own directory.
static char *find_source(const struct importer *importer)
{
    AUTO_FREE char *file = path_absolute(importer->file);
    AUTO_FREE char *directory = path_parent(file);
    AUTO_PATTERN struct pattern own = importer_locate(importer, "~/.claude");
    AUTO_FREE char *real = realpath(directory, NULL), *real_file = realpath(file, NULL);
    if (real && own.literal && text_equal(real, own.literal))
        return copy_string("~/.claude");
    bool is_pipe = !real || !real_file || text_starts_with(directory, "/dev");
    if (is_pipe || text_equal(path_name(directory), ".claude") || text_equal(path_name(real), ".claude") ||
        text_equal(real, importer->defaults->context.workspace))
        return copy_string(".");
    return glob_quote(real);
}

// Last come the rules that deny, so that no exception from the sandbox's lists lifts them.
static int convert(struct claude *claude, const cJSON *settings)
{
    struct importer *importer = claude->importer;
    const cJSON *permissions = json_member(settings, "permissions"),
                *sandbox = json_member(settings, "sandbox");
    TRY(check_sections(importer, settings));
    policy_add_entry(importer->policy, "", "profiles", PROFILE);
    note_denied_paths(claude, permissions);
    if (sandbox)
        TRY(srt_convert_section(importer, sandbox, claude->source));
    note_blocks(importer->policy, "blockedReadPaths", &claude->unreadable);
    note_blocks(importer->policy, "blockedWritePaths", &claude->unwritable);
    importer->field = "permissions.additionalDirectories";
    json_each(item, json_member(permissions, "additionalDirectories"))
        add_directory(claude, item);
    importer->field = "permissions.allow";
    json_each(item, json_member(permissions, "allow"))
        convert_allow(claude, item, permissions);
    importer->field = "permissions.ask";
    json_each(item, json_member(permissions, "ask"))
        convert_restriction(claude, item, CLAUDE_ASK);
    importer->field = "permissions.deny";
    json_each(item, json_member(permissions, "deny"))
        convert_restriction(claude, item, CLAUDE_DENY);
    TRY(importer_fit(importer));
    strings_add(importer->notes,
                "unlike Claude Code's rules, these hold for every program that it starts, builds and tests "
                "included; commands that it allows need no entry, but their hosts do, and `picket suggest` "
                "finds those");
    return 0;
}

bool claude_has_settings(const char *file, const cJSON *settings)
{
    return cJSON_IsObject(settings) &&
           (json_member(settings, "permissions") || json_member(settings, "sandbox") ||
            json_member(settings, "hooks") || strstr(file, ".claude/settings"));
}

int claude_convert(struct importer *importer, const cJSON *settings)
{
    struct claude claude = {importer, find_source(importer)};
    importer->find_objection = find_objection;
    importer->objection_context = &claude;
    int result = convert(&claude, settings);
    importer->find_objection = NULL;
    importer->objection_context = NULL;
    free(claude.source);
    strings_free(&claude.unreadable);
    strings_free(&claude.unwritable);
    return result;
}
