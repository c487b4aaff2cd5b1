#include "policy/typos.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/error.h"
#include "base/lookalikes.h"
#include "base/text.h"
#include "policy/keys.h"
#include "policy/origins.h"
#include "policy/source.h"

#define BLANKS " \t"
#define SEVERAL "looks like several entries; give each its own string"
#define IF_MEANT "or put \\\\ before %s if it is part of the name"

#define STARTS_WITH_ANY(text, ...) starts_with_any(text, STRINGS(__VA_ARGS__))

static bool starts_with_any(const char *text, const char *const *starts)
{
    while (*starts && !text_starts_with(text, *starts))
        starts++;
    return *starts;
}

// How whole entries go wrong, as globs.
struct shape {
    const char *glob, *cause;
};

static const struct shape any_shapes[] = {
    {"[#-] *", "starts like a comment or an item of a list; remove that"},
    {"*[ \t]# *", "ends in a comment; put that outside the string, after //"},
    {"*[ \t]// *", "ends in a comment; put that outside the string"},
    {"“*", "is in curly quotes; remove them"},
    {"‘*", "is in curly quotes; remove them"},
    {"`*`", "is in backquotes; remove them"},
    {0},
};

static const struct shape path_shapes[] = {
    {"\"*\"", "has quotes within its quotes; remove them"},
    {"'*'", "has quotes within its quotes; remove them"},
    {"[A-Za-z]:[/\\\\]*", "is a Windows path; write the one that Linux has for it"},
    {"file:/*", "is a URL; write the path alone"},
    {"%[A-Za-z]*%*", "variables are not expanded; use ~ or a relative path"},
    {"$(*", "commands are not run; use ~ or a relative path"},
    {"^*", "looks like a regular expression; write a glob, as in *.pem"},
    {"*.\\**$", "looks like a regular expression; write a glob, as in *.pem"},
    {0},
};

static int check_shapes(const struct shape *shape, const char *text)
{
    for (; shape->glob; shape++)
        if (fnmatch(shape->glob, text, 0) == 0)
            return fail(EINVAL, "%s", shape->cause);
    if (STARTS_WITH_ANY(text, "Bash(", "Read(", "Edit(", "Write(", "WebFetch("))
        return fail(EINVAL, "is in an agent's own notation; write the path, command, host or tool alone");
    return 0;
}

// `if_meant` says how to keep one.
static int check_characters(const char *text, const char *if_meant)
{
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    for (const char *at = text; *at; at++) {
        if (*at == '\\' && at[1]) {
            at++;
            continue;
        }
        const char *control = strchr(controls, *at);
        if (control)
            return fail(EINVAL,
                        "JSON reads \\%c as a control character; write paths with \"/\", and each entry as "
                        "its own string",
                        letters[control - controls]);
        struct lookalike found = lookalike_at(text, at);
        if (found.what)
            return fail(EINVAL, "holds U+%04X, %s; type the entry again%s", found.code, found.what, if_meant);
    }
    return 0;
}

// Whether a space ends one entry and starts another, as in "*.pem *.key" but not "Screenshot *.png".
static bool divides_paths(const char *name, const char *space)
{
    const char *next = space + strspn(space, " ");
    return space == name || STARTS_WITH_ANY(next, "~/", "./", "/", "**/") ||
           (STARTS_WITH_ANY(name, "*.", ".") && STARTS_WITH_ANY(next, "*", "."));
}

// An allow entry that matches nothing does no harm, so there a comma is doubted only before the start of a
// path.
static int check_separators(const char *text, bool doubts_any)
{
    for (const char *at = text, *name = text; *at; at++) {
        const char *next = at + 1 + strspn(at + 1, " "), *set_end = *at == '[' ? strchr(at, ']') : NULL;
        if (*at == '\\' && at[1])
            at++;
        else if (set_end)
            at = set_end;
        else if (*at == '/')
            name = at + 1;
        else if (*at == ' ' && at > text && *next && divides_paths(name, at))
            return fail(EINVAL, SEVERAL ", " IF_MEANT, "the space");
        else if ((strchr(",;|", *at) && (doubts_any || !*next || strchr("*~./", *next))) ||
                 (*at == ':' && (at == text || at[-1] != ':') && STARTS_WITH_ANY(at + 1, "~/", "./", "/")))
            return fail(EINVAL, SEVERAL ", " IF_MEANT, (char[]){'"', *at, '"', '\0'});
    }
    return 0;
}

static int check_path(const char *text, bool is_blocking)
{
    text += is_blocking && *text == '!';
    TRY(check_shapes(path_shapes, text));
    if (*text == '$' && isupper((unsigned char)text[1]) &&
        strchr("/", text[1 + strspn(text + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")]))
        return fail(EINVAL, "variables are not expanded; use ~ or a relative path");
    TRY(check_characters(text, ", or put \\\\ before that character if the name has it"));
    if (is_blocking && !strchr(text, '/') && fnmatch("*[[:alnum:]]\\\\\\**", text, 0) == 0)
        return fail(EINVAL,
                    "\\* is a plain star; paths are written with \"/\", or write [*] if the name has one");
    return check_separators(text, is_blocking);
}

static int check_name(const char *text)
{
    TRY(check_characters(text, ""));
    if (*text == ' ' || (*text && text[strlen(text) - 1] == ' '))
        return fail(EINVAL, "starts or ends with a space; remove it");
    // The ":/" of an IPv6 network divides no paths.
    if (strstr(text, "::/") && !strpbrk(text, " ,;|"))
        return 0;
    return check_separators(text, true) < 0 ? fail(EINVAL, SEVERAL) : 0;
}

static int check_word(const char *word)
{
    size_t length = strlen(word);
    TRY(check_characters(word, ", or quote the word if it has that character"));
    if (STARTS_WITH_ANY(word, "‐", "‑", "‒", "–", "—", "−", "-–"))
        return fail(EINVAL, "\"%s\" starts with a typographic dash; type - or --", word);
    if (STARTS_WITH_ANY(word, "“", "‘"))
        return fail(EINVAL, "has curly quotes; type plain ones");
    if (*word == '$' && (word[1] == '{' || isupper((unsigned char)word[1])))
        return fail(EINVAL,
                    "variables are not expanded; write the value, or quote the word if it is meant as it is");
    if (*word != '-' && length > 1 && strchr(",;", word[length - 1]) && word[length - 2] != '\\')
        return fail(EINVAL, SEVERAL ", or quote the word if it ends so");
    return 0;
}

// `npm run test:*` is a script's name, but an agent's `git push:*` would match no push.
static int check_agent_wildcard(const char *word, bool is_first)
{
    int length = (int)strlen(word) - 2;
    if (length > 0 && text_equal(word + length, ":*") && (is_first || *word == '-'))
        return fail(EINVAL,
                    "\":*\" is an agent's own notation; remove it, or write '%.*s:'* for words that start so",
                    length, word);
    return 0;
}

static int check_program(const char *program)
{
    if (strchr(program, '/'))
        return check_path(program, false);
    TRY(check_name(program));
    if (strchr(program, ' '))
        return fail(EINVAL, "the quotes make all of it the program's name; remove them");
    if (strchr(program, '\\'))
        return fail(EINVAL, "paths are written with \"/\"");
    if (*program == '-' || *program == '$' || strpbrk(program, "&<>"))
        return fail(EINVAL, "an entry is one program and its words, not a shell line");
    return 0;
}

static int check_command(const char *text)
{
    for (size_t index = 0; text[strspn(text, BLANKS "\r\n")]; index++) {
        text += strspn(text, !index ? BLANKS "\r\n" : BLANKS);
        const char *quote = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
        size_t length = quote ? (size_t)(quote + 1 - text) : 1 + strcspn(text + 1, BLANKS "\r\n");
        AUTO_FREE char *word = must(quote ? strndup(text + 1, length - 2) : strndup(text, length));
        TRY(!index ? check_program(word) : quote ? 0 : check_word(word));
        TRY(index && !quote ? check_agent_wildcard(word, index == 1) : 0);
        text += length;
    }
    return 0;
}

static int check_entry(enum entry_kind kind, const char *text)
{
    if (kind == ENTRY_TEXT)
        return 0;
    TRY(check_shapes(any_shapes, text));
    if (kind == ENTRY_COMMAND)
        return check_command(text);
    if (kind == ENTRY_DESTINATION && text_starts_with(text, "unix:"))
        return check_path(text + strlen("unix:"), false);
    if (kind == ENTRY_DESTINATION && strstr(text, "://"))
        return 0;
    return kind == ENTRY_NAME || kind == ENTRY_DESTINATION ? check_name(text)
                                                           : check_path(text, kind == ENTRY_BLOCKED_PATH);
}

void typos_explain(enum entry_kind kind, const char *text)
{
    // Paths and commands have messages of their own.
    if (kind == ENTRY_NAME || kind == ENTRY_DESTINATION)
        check_entry(kind, text);
}

int typos_check_entry(const char *section, const char *name, const char *text)
{
    for (const struct key *key = policy_keys; key < policy_keys + policy_key_count; key++)
        if (text_equal(key->section, section) && text_equal(key->name, name))
            return check_entry(key_entry_kind(key), text);
    return 0;
}

static int check_list(const struct policy *policy, enum policy_list list, enum entry_kind kind)
{
    vector_each(entry, &policy->lists[list])
        if (check_entry(kind, entry->text) < 0)
            return entry_blame(entry);
    return 0;
}

// The strings of a list, or the keys of an object.
static int check_members(const struct policy *policy, const cJSON *parent, const char *rule,
                         enum entry_kind kind)
{
    json_each(item, parent) {
        const char *text = item->string ? item->string : cJSON_GetStringValue(item);
        if (text && check_entry(kind, text) < 0)
            return entry_blame(&(struct entry){text, item, rule, policy->file, source_line(item)});
    }
    return 0;
}

static int check_tools(const struct policy *policy)
{
    const cJSON *tools = json_member(policy->document, "tools"), *args = json_member(tools, "args");
    TRY(check_members(policy, json_member(tools, "allowlist"), "tools.allowlist", ENTRY_NAME));
    TRY(check_members(policy, args, "tools.args", ENTRY_NAME));
    json_each(tool, args)
        TRY(check_members(policy, tool, "tools.args", ENTRY_NAME));
    return 0;
}

static int check_internal_commands(const struct policy *policy, const cJSON *group)
{
    for (const char *const *key = STRINGS("parents", "commands"); *key; key++) {
        const cJSON *list = json_member(group, *key);
        if (!cJSON_IsArray(list))
            return fail(EINVAL, "%s:%d: each item of internalCommands needs a list \"%s\"", policy->file,
                        source_line(group), *key);
        TRY(check_members(policy, list, "internalCommands", ENTRY_COMMAND));
    }
    return 0;
}

static int check_programs(const struct policy *policy)
{
    const cJSON *programs = json_member(policy->document, "programs");
    TRY(check_members(policy, programs, "programs", ENTRY_NAME));
    json_each(program, programs) {
        const cJSON *actions = json_member(program, "actions"), *commands = json_member(program, "commands");
        for (const char *const *key = STRINGS("flags", "valueOptions", "options"); *key; key++)
            TRY(check_members(policy, json_member(program, *key), *key, ENTRY_NAME));
        TRY(check_members(policy, json_member(program, "directories"), "directories", ENTRY_ALLOWED_PATH));
        TRY(check_members(policy, json_member(program, "helpers"), "helpers", ENTRY_COMMAND));
        json_each(group, json_member(program, "internalCommands"))
            TRY(check_internal_commands(policy, group));
        json_each(list, actions)
            TRY(check_members(policy, list, "actions", ENTRY_COMMAND));
        json_each(list, commands)
            TRY(check_members(policy, list, "commands", ENTRY_NAME));
    }
    return 0;
}

int typos_check(const struct policy *policy)
{
    const cJSON *origins = json_member(policy->document, ORIGINS_KEY);
    if (origins)
        return source_reject(policy->file, origins,
                             "\"" ORIGINS_KEY "\" is only for the log; use \"extends\"");
    for (const struct key *key = policy_keys; key < policy_keys + policy_key_count; key++)
        if (key->shape == KEY_LIST || key->shape == KEY_MAP)
            TRY(check_list(policy, key->target, key_entry_kind(key)));
    static const enum entry_kind targets[] = {ENTRY_BLOCKED_PATH, ENTRY_COMMAND, ENTRY_DESTINATION};
    for (unsigned index = 0; index < ARRAY_LENGTH(targets); index++) {
        TRY(check_list(policy, LIST_TRIP_PATHS + index, targets[index]));
        TRY(check_list(policy, LIST_FAULT_PATHS + index, targets[index]));
    }
    // Only a ceiling's root is a pattern. Any other has to exist.
    const entries *root = &policy->lists[LIST_WORKSPACE];
    if (root->count && strchr(root->items->text, '*'))
        TRY(check_list(policy, LIST_WORKSPACE, ENTRY_ALLOWED_PATH));
    TRY(check_tools(policy));
    return check_programs(policy);
}

int typos_check_document(const cJSON *document, const char *file)
{
    AUTO_POLICY struct policy policy = {0};
    TRY(policy_from_document(json_copy(document), file, "", ORIGIN_USER, &policy));
    return typos_check(&policy);
}
