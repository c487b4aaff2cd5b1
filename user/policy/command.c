#include "policy/command.h"

#include "base/error.h"
#include "base/text.h"
#include "policy/pattern.h"
#include "shared/limits.h"

#define SPACES " \t\r\n"

static int read_word(const char **cursor, strings *words)
{
    const char *at = *cursor;
    if (*at == '"' || *at == '\'') {
        const char *end = strchr(at + 1, *at);
        if (!end || (end[1] && !strchr(SPACES, end[1])))
            return fail(EINVAL, "a quoted word must be closed, and followed by a space");
        strings_keep(words, must(strndup(at + 1, (size_t)(end - at - 1))));
        *cursor = end + 1;
        return 0;
    }
    size_t length = strcspn(at, SPACES);
    if (strspn(at, "|&;<>") == length)
        return fail(EINVAL, "an entry is one program and its words, not a shell line");
    if (words->count && memchr(at, '*', length))
        return fail(EINVAL, "words have no wildcards; an entry already covers any arguments after its words");
    strings_keep(words, must(strndup(at, length)));
    *cursor = at + length;
    return 0;
}

int command_split(const char *text, strings *words)
{
    if (strlen(text) >= PK_TEXT_BYTES)
        return fail(EINVAL, "longer than the limit of %d bytes", PK_TEXT_BYTES - 1);
    if (strstr(text, "\u00a0"))
        return fail(EINVAL, "holds a no-break space; type a plain one");
    for (text += strspn(text, SPACES); *text; text += strspn(text, SPACES))
        TRY(read_word(&text, words));
    if (!words->count || !*words->items[0])
        return fail(EINVAL, "names no program");
    const char *program = words->items[0];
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

static bool add_word(struct buffer *entry, const char *word)
{
    const char *quote = !word[strcspn(word, SPACES "'\"*|&;<>")] && *word ? ""
                        : strchr(word, '\'')                              ? "\""
                                                                          : "'";
    buffer_format(entry, "%s%s%s%s", entry->length ? " " : "", quote, word, quote);
    return !*quote || !strchr(word, *quote);
}

char *command_join_pattern(const char *pattern, const char *word)
{
    AUTO_BUFFER struct buffer entry = {0};
    return add_word(&entry, pattern) && (!word || add_word(&entry, word)) ? buffer_take(&entry) : NULL;
}
