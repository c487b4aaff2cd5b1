// Read(…) and Edit(…) rules: patterns as in a .gitignore, with anchors of their own.
#include "base/files.h"
#include "base/text.h"
#include "suggest/claude.h"

// A file from each place that Claude Code cannot do without.
static const struct {
    const char *path;
    bool is_written;
} needs[] = {
    {"~/.claude.json", true},
    {"~/.claude/.credentials.json", true},
    {"~/.claude/projects/transcript", true},
    {"~/.claude/settings.json"},
    {"./.claude/settings.json"},
    {"~/.local/bin/claude"},
    {"~/.local/share/claude/versions"},
    {"/tmp/claude", true},
    {"/dev/null", true},
    {"/dev/urandom"},
    {"/proc/self/maps"},
    {"/bin/sh"},
    {"/lib/libc.so"},
    {"/etc/passwd"},
    {"/etc/resolv.conf"},
};

char *claude_path_entry(const struct claude *claude, const char *pattern, enum claude_list list)
{
    bool is_in_home = text_equal(pattern, "~") || text_starts_with(pattern, "~/");
    struct buffer entry = {0};
    buffer_add_string(&entry, is_in_home          ? "~"
                              : *pattern != '/'   ? "."
                              : pattern[1] == '/' ? ""
                                                  : claude->source);
    AUTO_FREE char *components = copy_string(pattern + is_in_home);
    AUTO_STRINGS strings names = {0};
    for (char *rest = components, *name; (name = strsep(&rest, "/"));)
        if (*name && !text_equal(name, "."))
            strings_add(&names, name);
    // A directory covers all that is in it.
    while (names.count && text_equal(names.items[names.count - 1], "**"))
        free(names.items[--names.count]);
    // One name matches at any depth, but unlike picket's own, only beneath the current directory.
    if (list != CLAUDE_ALLOW && names.count == 1 && !is_in_home && *pattern != '/' &&
        !text_starts_with(pattern, "./") && !text_is_any(names.items[0], STRINGS("..", "*")))
        buffer_add_string(&entry, "/**");
    vector_each(name, &names) {
        buffer_add_byte(&entry, '/');
        // Within a name, two stars are one.
        for (const char *at = *name; *at; at++)
            if (*at != '*' || at[1] != '*' || text_equal(*name, "**") || (at > *name && at[-1] == '\\'))
                buffer_add_byte(&entry, *at);
    }
    buffer_add_string(&entry, entry.length ? "" : "/");
    return buffer_take(&entry);
}

static const char *find_need(const struct importer *importer, const char *entry, bool only_writing)
{
    for (size_t index = 0; index < ARRAY_LENGTH(needs); index++) {
        AUTO_PATTERN struct pattern need = importer_locate(importer, needs[index].path);
        if (need.literal && (needs[index].is_written || !only_writing) &&
            importer_covers(importer, entry, need.literal))
            return needs[index].path;
    }
    return NULL;
}

static bool any_covers(const struct importer *importer, const strings *list, const char *path)
{
    vector_each(entry, list)
        if (importer_covers(importer, *entry, path))
            return true;
    return false;
}

static enum pk_class judge_by_default(const struct importer *importer, const char *path, bool writing)
{
    enum pk_kind kind = path_is_directory(path) ? PK_KIND_DIRECTORY : PK_KIND_FILE;
    return query_path((struct rulebook){importer->defaults->compiled.tables}, path, kind, writing).class;
}

// In picket an allowed path reopens a blocked place above it, and in Claude Code a deny rule always wins.
static const char *object_to_allowing(const struct claude *claude, const char *path, bool writing)
{
    const struct importer *importer = claude->importer;
    const char *home = importer->defaults->context.home;
    if (any_covers(importer, &claude->unreadable, path) ||
        (writing && any_covers(importer, &claude->unwritable, path)))
        return "a rule that denies overrules it";
    if (!path[1] || (home && path_is_within(home, path)))
        return "it would open the whole home to every program; list the directories that are needed";
    enum pk_class class = judge_by_default(importer, path, writing);
    if (class != PK_ALLOWED && class != PK_SCOPE_ESCAPE)
        return "picket blocks this unless a policy names it; add it yourself if every program may have it";
    return NULL;
}

char *claude_object_to_path(const struct claude *claude, const char *key, const char *entry)
{
    bool writing = strstr(key, "Write");
    if (text_starts_with(key, "blocked")) {
        const char *need = *entry == '!' ? NULL : find_need(claude->importer, entry, writing);
        return need ? format_string("Claude Code itself needs %s, and a block would hold for it too", need)
                    : NULL;
    }
    AUTO_PATTERN struct pattern pattern = importer_locate(claude->importer, entry);
    const char *cause = pattern.literal ? object_to_allowing(claude, pattern.literal, writing) : NULL;
    return cause ? copy_string(cause) : NULL;
}

static bool looks_absolute(const char *pattern)
{
    AUTO_FREE char *top = *pattern == '/' ? must(strndup(pattern, 1 + strcspn(pattern + 1, "/"))) : NULL;
    return text_is_any(top, STRINGS("/etc", "/home", "/root", "/Users", "/usr", "/var", "/opt", "/proc",
                                    "/sys", "/dev", "/mnt", "/tmp"));
}

void claude_block_path(struct claude *claude, const cJSON *rule, const char *pattern, bool only_writing)
{
    struct importer *importer = claude->importer;
    if (*pattern == '!') {
        importer_drop(importer, rule, "the rules before it hold without this exception");
        return;
    }
    AUTO_FREE char *entry = claude_path_entry(claude, pattern, CLAUDE_DENY);
    const struct target target = {"filesystem", only_writing ? "blockedWritePaths" : "blockedReadPaths"};
    // The workspace would reopen itself.
    if (!importer_add(importer, rule, target, text_equal(entry, ".") ? "./*" : entry))
        return;
    if (!text_equal(entry, ".") && importer_covers(importer, entry, importer->defaults->context.workspace))
        importer_note_change(importer, rule, "the workspace lies there, and stays open");
    if (looks_absolute(pattern)) {
        AUTO_FREE char *how =
            format_string("it is %.200s, as in Claude Code, where an absolute path starts with //", entry);
        importer_note_change(importer, rule, how);
    }
}

void claude_allow_path(struct claude *claude, const cJSON *rule, const char *entry, bool writing)
{
    AUTO_PATTERN struct pattern pattern = importer_locate(claude->importer, entry);
    if (pattern.literal && judge_by_default(claude->importer, pattern.literal, writing) == PK_ALLOWED)
        return;
    const struct target target = {"filesystem", writing ? "allowedWritePaths" : "allowedReadPaths"};
    importer_add(claude->importer, rule, target, entry);
}
