#include "remedy/remedy.h"

#include "automaton/glob.h"
#include "base/files.h"
#include "base/text.h"
#include "event/reader.h"
#include "event/vocabulary.h"
#include "policy/command.h"
#include "policy/destination.h"
#include "remedy/policy_text.h"
#include "remedy/secrets.h"
#include "remedy/signing.h"
#include "shared/address_scope.h"

void grant_add_to_policy(const struct grant_kind *kind, const char *entry, cJSON *document)
{
    policy_add_entry(document, kind->section, kind->key, entry);
}

// Returns a string to free, or NULL.
static char *refused_path(const cJSON *record)
{
    bool is_destination = json_member(record, "to") && !json_is_true(record, "sourceDenied");
    char *path = json_raw_string(record, is_destination ? "to" : "target");
    if (path && *path != '/')
        free(TAKE(path));
    return path;
}

static struct remedy path_remedy(const cJSON *record, const struct surroundings *surroundings, bool writing)
{
    const char *cause = writing ? "read-only outside the workspace" : "outside the workspace";
    AUTO_FREE char *path = refused_path(record);
    char *entry = path ? scope_entry(surroundings, path, writing) : NULL;
    const char *remark = "";
    if (entry && record_is(record, "file", NULL) && path_looks_secret(path))
        remark = ", and it looks like a secret";
    else if (path && !entry)
        remark = path_is_directory(path)
                     ? "; a grant would open all beneath it, so name what the job needs there"
                     : "; it is a temporary name, and its directory is too much to open";
    return (struct remedy){format_string("%s%s", cause, remark),
                           entry ? &grant_kinds[writing ? GRANT_WRITE : GRANT_READ] : NULL, entry};
}

const char *subcommand_of(const char *name, const strings *argv)
{
    if (!text_is_any(name, STRINGS("git", "gh", "docker", "kubectl")))
        return NULL;
    size_t at = 1;
    while (at < argv->count && *argv->items[at] == '-')
        at += text_equal(argv->items[at], "-C") || text_equal(argv->items[at], "-c") ? 2 : 1;
    const char *word = at < argv->count ? argv->items[at] : NULL;
    return word && !word[strspn(word, "abcdefghijklmnopqrstuvwxyz-")] ? word : NULL;
}

static char *command_entry(const cJSON *record)
{
    AUTO_STRINGS strings argv = {0};
    json_raw_strings(record, "argv", &argv);
    AUTO_FREE char *file = json_raw_string(record, "target");
    if (!file || *file != '/')
        return NULL;
    // The name it was started by is only the file's own if it leads there.
    const char *name = argv.count ? path_name(argv.items[0]) : path_name(file);
    AUTO_FREE char *usual = path_join("/usr/bin", name);
    AUTO_FREE char *resolved = realpath(usual, NULL);
    AUTO_FREE char *program = resolved && text_equal(resolved, file) ? copy_string(name) : glob_quote(file);
    return command_join_pattern(program, subcommand_of(name, &argv));
}

static char *destination_entry(const cJSON *record)
{
    AUTO_FREE char *target = json_raw_string(record, "target");
    const char *name = json_string(record, "name", NULL), *port = target ? strrchr(target, ':') : NULL;
    struct destination parsed;
    if (!target || destination_parse(target, &parsed) < 0)
        return NULL;
    if (parsed.kind == DESTINATION_UNIX)
        return *parsed.path == '@' ? TAKE(target) : glob_quote(target);
    // Allowing a name opens only public addresses.
    bool is_public = pk_scope_of(&parsed.endpoint) == PK_SCOPE_PUBLIC;
    return name && port && is_public ? format_string("%s%s", name, port) : TAKE(target);
}

static char *name_entry(const cJSON *record)
{
    char host[PK_NAME_MAX + 1];
    return host_name_normalise(json_string(record, "name", ""), host) ? copy_string(host) : NULL;
}

static bool is_nested_sandbox(const cJSON *record)
{
    const char *op = json_string(record, "op", "");
    return text_equal(op, "userns") || text_equal(op, "unshare") || text_starts_with(op, "clone") ||
           text_equal(path_name(json_string(record, "exe", "")), "bwrap");
}

char *rule_with_entry(const cJSON *record)
{
    const char *rule = json_string(record, "rule", ""), *entry = json_string(record, "entry", NULL);
    const char *key = entry && strlen(rule) > strlen(entry) ? rule + strlen(rule) - strlen(entry) : NULL;
    // A rule such as actions.push is named for its entry.
    return !entry || (key && key[-1] == '.' && text_equal(key, entry))
               ? copy_string(rule)
               : format_string("%s \"%s\"", rule, entry);
}

static char *cause_by_class(const cJSON *record)
{
    AUTO_FREE char *rule = rule_with_entry(record);
    switch (class_named(json_string(record, "class", ""))) {
    case PK_PRIVILEGE_DENIED:
        return copy_string(
            is_nested_sandbox(record)
                ? "a nested sandbox, such as bubblewrap, cannot start inside picket; turn the inner one off"
                : "no policy allows this (self-protection)");
    case PK_APPROVAL_REQUIRED:
        return format_string("needs approval%s (%s)",
                             json_is_true(record, "rejected") ? ", and the answer was no" : "", rule);
    case PK_TRIPWIRE:
        return format_string("a tripwire (%s)", rule);
    case PK_RETRY_EXHAUSTED:
        return format_string("the same denial too many times (%s)", rule);
    case PK_BLOCKED_PATH:
        return format_string("blocked by %s", rule);
    default:
        return format_string("denied by %s", rule);
    }
}

static const struct {
    enum pk_builtin_rule rule;
    int kind;
    const char *cause;
    char *(*entry)(const cJSON *record);
} builtin_causes[] = {
    {PK_RULE_NOT_LISTED, GRANT_EXEC, "not on the allowlist", command_entry},
    {PK_RULE_EGRESS, GRANT_CONNECT, "no rule allows that destination", destination_entry},
    {PK_RULE_PRIVATE_ADDRESS, GRANT_PRIVATE,
     "the name is allowed, but resolves to a private address; allow that only for a name of your own",
     name_entry},
    {PK_RULE_LISTEN, GRANT_LISTEN, "no rule allows listening beyond loopback", destination_entry},
    {PK_RULE_MOVES_BLOCKED, .cause = "that would change what a blocking rule covers"},
    {PK_RULE_SETUID, .cause = "a sandbox can neither make nor edit a setuid or setgid file; leave those bits "
                              "off (chmod ug-s), and set them outside"},
    {PK_RULE_HARD_LINK, .cause =
                            "it has another hard link, which is not known to be writable; replace the file "
                            "first: cp -p FILE FILE.new && mv FILE.new FILE"},
    {PK_RULE_SHORT_NAME,
     .cause = "a short name such as NAME~1 could stand for a blocked file; use the long name"},
    {PK_RULE_ARGV_CHANGED, .cause = "its arguments changed while it was starting"},
    {PK_RULE_ARGV_LIMIT, .cause = "its command line is too long to check against the rules"},
    {PK_RULE_TRIPPED, .cause = "the sandbox has been tripped, and may do nothing more"},
    {PK_RULE_DURATION, .cause = "the sandbox's time ran out"},
    {PK_RULE_UNJUDGEABLE, .cause = "it could not be judged, as when a path is too long or leads to no root"},
};

// A warning for advice that would expose the host if it were followed blindly.
static const char *caution_for(const cJSON *record)
{
    const char *target = json_string(record, "target", "");
    return text_starts_with(target, "unix:") && socket_gives_control(target + strlen("unix:"))
               ? ", and whoever connects there can act outside the sandbox"
               : "";
}

struct remedy remedy_within(const cJSON *record, const struct surroundings *surroundings)
{
    const char *rule = json_string(record, "rule", "");
    if (record_is(record, "tool", NULL) && json_string(record, "reason", NULL) &&
        !json_member(record, "repeated"))
        return (struct remedy){
            format_string("the agent's hook says that %s", json_string(record, "reason", ""))};
    if (text_starts_with(rule, "ceiling:")) {
        AUTO_FREE char *quoted = rule_with_entry(record);
        return (struct remedy){format_string("the host's ceiling forbids it (%s)", quoted)};
    }
    if (json_member(record, "review") && !json_member(record, "repeated"))
        return (struct remedy){
            format_string("%s; make this change outside the sandbox",
                          json_string(record, "reason",
                                      "a tool runs this file by itself later, so only a write that picketd "
                                      "can review and finds harmless goes ahead"))};
    if (signing_would_help(record))
        return (struct remedy){
            copy_string("keys stay outside, but the signing profile signs through ssh-agent or gpg-agent"),
            &grant_kinds[GRANT_PROFILE], copy_string("signing")};
    if (json_is_true(record, "mocksOnly"))
        return (struct remedy){copy_string(
            "a dry run reaches only mocks; start it with --live-network for what the policy allows")};
    bool writing = text_equal(rule, builtin_rule_name(PK_RULE_NOT_WRITABLE));
    if (writing || text_equal(rule, builtin_rule_name(PK_RULE_NOT_READABLE)))
        return path_remedy(record, surroundings, writing);
    for (size_t index = 0; index < ARRAY_LENGTH(builtin_causes); index++) {
        if (!text_equal(rule, builtin_rule_name(builtin_causes[index].rule)))
            continue;
        char *entry = builtin_causes[index].entry ? builtin_causes[index].entry(record) : NULL;
        return (struct remedy){
            format_string("%s%s", builtin_causes[index].cause, entry ? caution_for(record) : ""),
            entry ? &grant_kinds[builtin_causes[index].kind] : NULL, entry};
    }
    return (struct remedy){cause_by_class(record)};
}

struct remedy remedy_for(const cJSON *record)
{
    return remedy_within(record, &(struct surroundings){0});
}

void remedy_free(struct remedy *remedy)
{
    free(remedy->cause);
    free(remedy->entry);
    *remedy = (struct remedy){0};
}
