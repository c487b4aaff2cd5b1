#include "policy/shell_line.h"

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "policy/resolve.h"

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdefABCDEF"

static int refuse_special(char byte)
{
    return fail(EINVAL,
                "a shell would act on its %c, but this is one exact command; put that in single quotes",
                byte);
}

// Within $'…', after a backslash.
static int read_escape(const char **cursor, struct buffer *word)
{
    static const char names[] = "nrt\\'\"", meanings[] = "\n\r\t\\'\"";
    const char *at = *cursor, *name = *at ? strchr(names, *at) : NULL;
    if (name) {
        buffer_add_byte(word, meanings[name - names]);
        *cursor += 1;
        return 0;
    }
    if (*at != 'x' || strspn(at + 1, HEX_DIGITS) < 2 || text_starts_with(at, "x00"))
        return fail(EINVAL, "within $'...', write a byte as \\x and two hex digits");
    buffer_add_byte(word, (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16));
    *cursor += 3;
    return 0;
}

// From the opening quote, or from the dollar of $'…'.
static int read_quoted(const char **cursor, struct buffer *word)
{
    const char *at = *cursor;
    bool has_escapes = *at == '$';
    at += has_escapes;
    for (char quote = *at++; *at != quote;) {
        char byte = *at++;
        if (!byte)
            return fail(EINVAL, "a quote is not closed");
        if (quote == '"' && (byte == '$' || byte == '`'))
            return refuse_special(byte);
        if (byte == '\\' && has_escapes)
            TRY(read_escape(&at, word));
        else if (byte == '\\' && quote == '"' && *at && strchr("$`\"\\", *at))
            buffer_add_byte(word, *at++);
        else
            buffer_add_byte(word, byte);
    }
    *cursor = at + 1;
    return 0;
}

static int read_word(const char **at, struct buffer *word)
{
    if (**at == '~' || **at == '#')
        return refuse_special(**at);
    while (**at && !strchr(BLANKS, **at)) {
        if (**at == '\'' || **at == '"' || text_starts_with(*at, "$'")) {
            TRY(read_quoted(at, word));
        } else if (strchr("|&;<>()$`*\n", **at)) {
            return refuse_special(**at);
        } else {
            *at += **at == '\\' && (*at)[1];
            buffer_add_byte(word, *(*at)++);
        }
    }
    return 0;
}

int shell_line_split(const char *line, strings *words)
{
    for (line += strspn(line, BLANKS); *line; line += strspn(line, BLANKS)) {
        AUTO_BUFFER struct buffer word = {0};
        TRY(read_word(&line, &word));
        strings_keep(words, buffer_take(&word));
    }
    return words->count && *words->items[0] ? 0 : fail(EINVAL, "names no program");
}

int shell_line_normalise(const char *line, char **normal)
{
    AUTO_STRINGS strings words = {0};
    TRY(shell_line_split(line, &words));
    const struct resolve_options options = {0};
    char *name = words.items[0];
    AUTO_FREE char *found =
        strchr(name, '/') ? path_absolute(name) : resolve_first_program(&options, getenv("PATH") ?: "", name);
    if (!found)
        return fail(ENOENT, "%.200s: command not found", name);
    words.items[0] = resolve_path(&options, found);
    free(name);
    AUTO_JSON cJSON *command = json_object();
    json_set_strings(command, "argv", words.items, words.count);
    *normal = json_command_line(command, "argv");
    return 0;
}
