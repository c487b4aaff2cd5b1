#include "host/command_line.h"

#include <ctype.h>

#include "base/text.h"

// Double quotes keep spaces within a word, and are dropped. Returns what follows the word.
static const char *take_word(const char *at, struct buffer *word)
{
    for (bool is_quoted = false; *at && (is_quoted || !isspace((unsigned char)*at)); at++) {
        if (*at == '"')
            is_quoted = !is_quoted;
        else
            buffer_add_byte(word, *at);
    }
    return *at ? at + 1 : at;
}

char *command_line_value(const char *line, const char *name)
{
    AUTO_FREE char *prefix = format_string("%s=", name);
    char *value = NULL;
    while (*line) {
        AUTO_BUFFER struct buffer word = {0};
        line = take_word(line, &word);
        if (text_equal(buffer_text(&word), "--"))
            break;
        if (text_starts_with(buffer_text(&word), prefix)) {
            free(value);
            value = copy_string(buffer_text(&word) + strlen(prefix));
        }
    }
    return value;
}
