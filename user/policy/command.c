#include "policy/command.h"

#include "base/error.h"
#include "base/text.h"
#include "policy/pattern.h"
#include "shared/limits.h"

#define SPACES " \t\r\n"

static int read_quoted(const char **cursor, struct command_entry *entry, struct word *word)
{
    const char *at = *cursor, *end = strchr(at + 1, *at);
    bool is_prefix = end && end[1] == '*' && entry->program;
    if (!end || !strchr(SPACES, end[1 + is_prefix]))
        return fail(EINVAL, "a quoted word must be closed, and followed by a space");
    word->text = strings_keep(&entry->texts, must(strndup(at + 1, (size_t)(end - at - 1))));
    word->kind = is_prefix ? WORD_PREFIX : WORD_EXACT;
    *cursor = end + 1 + is_prefix;
    return 0;
}

static int read_bare(const char **cursor, struct command_entry *entry, struct word *word)
{
    const char *at = *cursor;
    size_t length = strcspn(at, SPACES);
    if (strspn(at, "|&;<>") == length)
        return fail(EINVAL, "an entry is one program and its words, not a shell line");
    // The program's stars are those of a path pattern.
    const char *star = entry->program ? memchr(at, '*', length) : NULL;
    if (star && star != at + length - 1)
        return fail(EINVAL, "a * stands alone, for any words, or ends a word, for the rest of it; quote a "
                            "word that has a plain star");
    word->text = strings_keep(&entry->texts, must(strndup(at, length - (star != NULL))));
    word->kind = !star ? WORD_EXACT : star == at ? WORD_RUN : WORD_PREFIX;
    *cursor = at + length;
    return 0;
}

static int check_program(const char *program)
{
    if (!program || !*program)
        return fail(EINVAL, "names no program");
    if (program[strcspn(program, "=/")] == '=')
        return fail(EINVAL, "an entry starts with a program, not a variable");
    if (strchr(program, '/'))
        return pattern_validate(program, PATTERN_ALLOWING);
    if (*program == '!')
        return fail(EINVAL, "only a blocking list of paths has \"!\" exceptions");
    if (strpbrk(program, "*?"))
        return fail(EINVAL, "a program's name has no wildcards; use a path, as in /usr/bin/python3*");
    return 0;
}

int command_parse(const char *text, struct command_entry *entry)
{
    if (strlen(text) >= PK_TEXT_BYTES)
        return fail(EINVAL, "longer than the limit of %d bytes", PK_TEXT_BYTES - 1);
    if (strstr(text, "\u00a0"))
        return fail(EINVAL, "holds a no-break space; type a plain one");
    for (text += strspn(text, SPACES); *text; text += strspn(text, SPACES)) {
        struct word word = {0};
        TRY((*text == '"' || *text == '\'' ? read_quoted : read_bare)(&text, entry, &word));
        if (!entry->program)
            entry->program = word.text;
        else if (word.kind != WORD_RUN || !entry->ends_in_run)
            vector_push(&entry->words, word);
        entry->ends_in_run = word.kind == WORD_RUN;
    }
    entry->words.count -= entry->ends_in_run;
    return check_program(entry->program);
}

void command_entry_free(struct command_entry *entry)
{
    free(entry->words.items);
    strings_free(&entry->texts);
}

int command_split(const char *text, strings *words)
{
    AUTO_COMMAND_ENTRY struct command_entry entry = {0};
    TRY(command_parse(text, &entry));
    strings_add(words, entry.program);
    vector_each(word, &entry.words)
        if (word->kind != WORD_RUN)
            strings_add(words, word->text);
    return 0;
}

bool command_add_word(struct buffer *entry, struct word word)
{
    const char *text = word.text;
    bool is_bare = word.kind == WORD_RUN || (*text && !strpbrk(text, SPACES "'\"*|&;<>"));
    // That would be taken for an agent's own notation.
    is_bare &= word.kind != WORD_PREFIX || !*text || text[strlen(text) - 1] != ':';
    const char *quote = is_bare ? "" : strchr(text, '\'') ? "\"" : "'";
    buffer_format(entry, "%s%s%s%s%s", entry->length ? " " : "", quote, text, quote,
                  word.kind == WORD_EXACT ? "" : "*");
    return is_bare || !strchr(text, *quote);
}

char *command_join_pattern(const char *pattern, const char *word)
{
    AUTO_BUFFER struct buffer entry = {0};
    bool is_spelt = command_add_word(&entry, (struct word){pattern}) &&
                    (!word || command_add_word(&entry, (struct word){word}));
    return is_spelt ? buffer_take(&entry) : NULL;
}
