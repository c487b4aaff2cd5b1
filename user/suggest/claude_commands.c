// Bash(…) rules. Claude Code matches one against a shell line's text, where a star stands for any characters.
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/command.h"
#include "suggest/claude.h"

#define BLANKS " \t"
#define NO_PROGRAM "picket judges each program that starts, "

struct line {
    word_list words; // The program is the first.
    strings texts;
    struct buffer piece; // The current word, since its start or the last star.
    bool is_in_word, follows_star;
    bool has_star;
    const char *inner; // A piece that the rule lets be anywhere in a word.
};

static void line_free(struct line *line)
{
    free(line->words.items);
    strings_free(&line->texts);
    buffer_free(&line->piece);
}

static void add_run(struct line *line)
{
    if (!line->words.count || line->words.items[line->words.count - 1].kind != WORD_RUN)
        vector_push(&line->words, {"", WORD_RUN});
}

static void end_piece(struct line *line, bool at_star)
{
    if (line->piece.length || (line->is_in_word && !line->follows_star && !at_star)) {
        const char *text = strings_keep(&line->texts, copy_string(buffer_text(&line->piece)));
        vector_push(&line->words, {text, at_star ? WORD_PREFIX : WORD_EXACT});
        if (line->follows_star && !line->inner)
            line->inner = text;
    }
    if (at_star)
        add_run(line);
    buffer_free(&line->piece);
    line->has_star |= at_star;
    line->is_in_word = line->follows_star = at_star;
}

// Returns why it is not one command, or NULL.
static const char *read_line(const char *text, struct line *line)
{
    char quote = '\0';
    for (const char *at = text; *at; at++) {
        bool starts_word = !line->piece.length && !line->follows_star;
        if (*at == '*' || (!quote && strchr(BLANKS, *at))) {
            end_piece(line, *at == '*');
            continue;
        }
        line->is_in_word = true;
        if (*at == '\\' && at[1]) {
            buffer_add_byte(&line->piece, *++at);
        } else if (*at == quote || (!quote && strchr("'\"", *at))) {
            quote = (char)(quote ? '\0' : *at);
        } else if (starts_word && (text_starts_with(at, "$HOME") || text_starts_with(at, "${HOME}"))) {
            buffer_add_byte(&line->piece, '~');
            at += strlen(at[1] == '{' ? "{HOME}" : "HOME");
        } else if (quote != '\'' && strchr("$`", *at)) {
            return NO_PROGRAM "once the shell has expanded its words";
        } else if (!quote && strchr("|&;<>()\n", *at)) {
            return NO_PROGRAM "and does not see a pipe, a list or a redirection";
        } else {
            buffer_add_byte(&line->piece, *at);
        }
    }
    end_piece(line, false);
    return NULL;
}

static const char *find_obstacle(struct word program)
{
    static const char *const builtins[] = {
        ".",       "alias",  "builtin", "cd",      "command", "declare", "disown", "eval", "exec",   "exit",
        "export",  "for",    "history", "if",      "popd",    "pushd",   "read",   "set",  "source", "trap",
        "typeset", "ulimit", "umask",   "unalias", "unset",   "until",   "while",  NULL};
    if (program.kind == WORD_RUN)
        return "an entry starts with a program";
    if (text_is_any(program.text, builtins))
        return NO_PROGRAM "and this is part of the shell";
    return strchr(program.text, ':') ? "picket does not see a tool call's parameters" : NULL;
}

// Claude Code is started through env and node, searches with rg, and gives each command to `bash -c -l`.
static bool claude_runs(const char *program, const word_list *words)
{
    const char *name = path_name(program);
    if (text_is_any(name, STRINGS("claude", "rg")))
        return true;
    if (!text_is_any(name, STRINGS("env", "node", "sh", "bash", "dash", "zsh")))
        return false;
    vector_each(word, words)
        if (word->kind != WORD_RUN && !text_is_any(word->text, STRINGS("-", "-c", "-l", "-lc", "node")))
            return false;
    return true;
}

static bool add_entry(struct importer *importer, const cJSON *rule, struct word program, word_list words,
                      enum claude_list list)
{
    if (claude_runs(program.text, &words)) {
        AUTO_FREE char *cause =
            format_string("Claude Code itself needs %s" CLAUDE_STILL_APPLIES, program.text);
        importer_drop(importer, rule, cause);
        return false;
    }
    AUTO_BUFFER struct buffer entry = {0};
    bool is_spelt = command_add_word(&entry, program);
    if (words.count && words.items[words.count - 1].kind == WORD_RUN)
        words.count--;
    vector_each(word, &words)
        is_spelt &= command_add_word(&entry, *word);
    if (!is_spelt) {
        importer_drop(importer, rule, "no entry can hold a word with both kinds of quote");
        return false;
    }
    if (list == CLAUDE_ASK)
        return importer_add_approval(importer, rule, entry.bytes);
    return importer_add(importer, rule, (struct target){"commands", "denylist"}, entry.bytes);
}

static void list_programs(const struct context *context, const char *prefix, strings *names)
{
    strings_add(names, prefix);
    AUTO_FREE char *directories = format_string("%s:" SYSTEM_PATH, context->search_path);
    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_STRINGS strings all = {0};
        if (*directory != '/' || directory_list(AT_FDCWD, directory, &all) < 0)
            continue;
        vector_each(name, &all)
            if (text_starts_with(*name, prefix))
                strings_add_unique(names, *name);
    }
}

static bool add_entries(struct importer *importer, const cJSON *rule, const struct line *line,
                        enum claude_list list)
{
    struct word program = line->words.items[0];
    word_list words = {line->words.items + 1, line->words.count - 1};
    if (program.kind == WORD_EXACT || strchr(program.text, '/'))
        return add_entry(importer, rule, program, words, list);
    AUTO_STRINGS strings names = {0};
    list_programs(&importer->defaults->context, program.text, &names);
    bool has_any = false;
    vector_each(name, &names)
        has_any |= add_entry(importer, rule, (struct word){*name}, words, list);
    if (has_any)
        importer_note_change(importer, rule,
                             "of the programs whose names start so, it covers those installed now");
    return has_any;
}

// A final ":*" is another way to write " *". Returns a string to free.
static char *without_colon(const char *pattern)
{
    int length = (int)strlen(pattern) - 2;
    if (length < 1 || !text_equal(pattern + length, ":*"))
        return copy_string(pattern);
    // Whoever writes `dd if=:*` means any value.
    return format_string("%.*s%s*", length, pattern, pattern[length - 1] == '=' ? "" : " ");
}

void claude_restrict_command(struct importer *importer, const cJSON *rule, const char *pattern,
                             enum claude_list list)
{
    CLEANUP(line_free) struct line line = {0};
    AUTO_FREE char *text = without_colon(pattern);
    const char *obstacle = read_line(text, &line);
    if (!obstacle)
        obstacle = line.words.count ? find_obstacle(line.words.items[0]) : "it names no program";
    if (obstacle) {
        AUTO_FREE char *cause = format_string("%s" CLAUDE_STILL_APPLIES, obstacle);
        importer_drop(importer, rule, cause);
        return;
    }
    if (!add_entries(importer, rule, &line, list))
        return;
    if (line.inner) {
        AUTO_FREE char *how = format_string("it matches \"%.100s\" only at the start of a word", line.inner);
        importer_note_change(importer, rule, how);
    }
    if (text_is_any(line.words.items->text, STRINGS("echo", "printf", "kill", "test", "pwd")))
        importer_note_change(importer, rule,
                             "it covers the program, and not the shell's command of that name");
    if (!line.has_star)
        importer_note_change(importer, rule, "it also covers the command with more arguments");
}
