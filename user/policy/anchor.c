#include "policy/anchor.h"

#include "automaton/glob.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/command.h"
#include "policy/keys.h"
#include "policy/pattern.h"

#define SPACES " \t\r\n"
#define UNIX_PREFIX "unix:"

static char *anchor_path(const char *text, const char *directory)
{
    if (*text == '/' || *text == '~')
        return copy_string(text);
    AUTO_FREE char *quoted = glob_quote(directory);
    while (text_starts_with(text, "./"))
        text += 1 + strspn(text + 1, "/");
    return *text && !text_equal(text, ".") ? path_join(quoted, text) : TAKE(quoted);
}

static char *anchor_block(const char *text, const char *directory)
{
    bool is_exception = *text == '!';
    if (pattern_matches_anywhere(text + is_exception))
        return copy_string(text);
    AUTO_FREE char *path = anchor_path(text + is_exception, directory);
    return format_string("%s%s", is_exception ? "!" : "", path);
}

static char *anchor_command(const char *text, const char *directory)
{
    AUTO_COMMAND_ENTRY struct command_entry entry = {0};
    if (command_parse(text, &entry) < 0 || !strchr(entry.program, '/') || strchr("/~", *entry.program))
        return copy_string(text);
    text += strspn(text, SPACES);
    const char *rest = text + strlen(entry.program) + (*text == '"' || *text == '\'' ? 2 : 0);
    AUTO_FREE char *program = anchor_path(entry.program, directory);
    // No entry can spell a word with both kinds of quote.
    for (char *quote = program; strchr(program, '\'') && (quote = strchr(quote, '"'));)
        *quote = '?';
    struct buffer anchored = {0};
    command_add_word(&anchored, (struct word){program});
    buffer_add_string(&anchored, rest);
    return buffer_take(&anchored);
}

char *anchor_entry(enum entry_kind kind, const char *text, const char *directory)
{
    if (kind == ENTRY_ALLOWED_PATH)
        return anchor_path(text, directory);
    if (kind == ENTRY_BLOCKED_PATH)
        return anchor_block(text, directory);
    if (kind == ENTRY_COMMAND)
        return anchor_command(text, directory);
    if (kind != ENTRY_DESTINATION || !text_starts_with(text, UNIX_PREFIX) || text[strlen(UNIX_PREFIX)] == '@')
        return copy_string(text);
    AUTO_FREE char *path = anchor_path(text + strlen(UNIX_PREFIX), directory);
    return format_string(UNIX_PREFIX "%s", path);
}

static void anchor_value(cJSON *value, enum entry_kind kind, const char *directory)
{
    AUTO_FREE char *text = value ? anchor_entry(kind, value->valuestring, directory) : NULL;
    if (text && !text_equal(text, value->valuestring))
        must(cJSON_SetValuestring(value, text));
}

static void anchor_item(cJSON *item, const struct key *key, const char *directory)
{
    if (key->shape == KEY_LIST) {
        anchor_value(item, key_entry_kind(key), directory);
    } else if (key->shape == KEY_MAP) {
        AUTO_FREE char *name = item->string;
        item->string = anchor_entry(key_entry_kind(key), name, directory);
    } else if (key->shape == KEY_TRIPWIRES || key->shape == KEY_FAULTS) {
        anchor_value(json_member(item, "path"), ENTRY_BLOCKED_PATH, directory);
        anchor_value(json_member(item, "command"), ENTRY_COMMAND, directory);
        anchor_value(json_member(item, "connect"), ENTRY_DESTINATION, directory);
    }
}

void anchor_document(cJSON *document, const char *directory)
{
    cJSON *root = json_member(json_member(document, "workspace"), "root");
    // Entries start at the workspace, and such a root puts that in the same place for every start.
    if (root && !text_is_any(root->valuestring, STRINGS(".", "./"))) {
        AUTO_FREE char *path = path_join(directory, root->valuestring);
        if (!strchr("/~", *root->valuestring))
            must(cJSON_SetValuestring(root, path));
        return;
    }
    for (const struct key *key = policy_keys; key < policy_keys + policy_key_count; key++)
        json_each(item, key_value(document, key))
            anchor_item(item, key, directory);
}
