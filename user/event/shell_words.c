#include "event/shell_words.h"

#include <sys/param.h>

#include "base/text.h"

#define BLANKS " \t\r"
#define SEPARATORS "\n;&|()"

struct splitter {
    const struct shell_word *outer;
    const char *at;
    struct shell_word *word;
};

static struct shell_word *add_word(shell_words *words)
{
    vector_push(words, {.first_quote = NOWHERE, .first_substitution = NOWHERE, .last_variable = NOWHERE});
    struct shell_word *word = &words->items[words->count - 1];
    buffer_add(&word->text, "", 0);
    return word;
}

static void drop_last(shell_words *words)
{
    struct shell_word *word = &words->items[--words->count];
    buffer_free(&word->text);
    free(word->places.items);
}

void shell_words_add(shell_words *words, const char *text, size_t place)
{
    struct shell_word *word = add_word(words);
    word->starts_command = words->count == 1;
    buffer_add_string(&word->text, text);
    size_t *places = vector_extend(&word->places, word->text.length);
    for (size_t index = 0; index < word->text.length; index++)
        places[index] = place + index;
}

// Moves past one byte, which stands in the word as `byte`.
static void take_as(struct splitter *splitter, char byte)
{
    const struct shell_word *outer = splitter->outer;
    buffer_add_byte(&splitter->word->text, byte);
    vector_push(&splitter->word->places, outer->places.items[splitter->at++ - outer->text.bytes]);
}

static void take_substitution(struct splitter *splitter)
{
    struct shell_word *word = splitter->word;
    word->first_substitution = MIN(word->first_substitution, word->text.length);
    bool is_backquoted = *splitter->at == '`';
    take_as(splitter, '(');
    splitter->at += !is_backquoted;
    for (int depth = 1; depth && *splitter->at;) {
        char byte = *splitter->at;
        depth += is_backquoted ? -(byte == '`') : (byte == '(') - (byte == ')');
        take_as(splitter, (char)(depth ? byte : ')'));
    }
}

static void take_word(struct splitter *splitter)
{
    struct shell_word *word = splitter->word;
    for (char quote = '\0', byte;
         (byte = *splitter->at) && (quote || !strchr(BLANKS SEPARATORS "<>", byte));) {
        char next = splitter->at[1];
        if (quote ? byte == quote : byte == '\'' || byte == '"') {
            quote = (char)(quote ? '\0' : byte);
            word->first_quote = MIN(word->first_quote, word->text.length);
            splitter->at++;
        } else if (quote == '\'') {
            take_as(splitter, byte);
        } else if (byte == '\\' && next == '\n') {
            splitter->at += 2;
        } else if (byte == '\\' && next && (!quote || strchr("$`\"\\", next))) {
            splitter->at++;
            take_as(splitter, next);
        } else if (byte == '`' || (byte == '$' && next == '(')) {
            take_substitution(splitter);
        } else {
            if (byte == '$')
                word->last_variable = word->text.length;
            take_as(splitter, byte);
        }
    }
}

void shell_words_split(shell_words *words, const struct shell_word *outer)
{
    struct splitter splitter = {.outer = outer, .at = outer->text.bytes};
    bool starts_command = true, is_piped_to = false;
    while (*(splitter.at += strspn(splitter.at, BLANKS))) {
        const char *at = splitter.at;
        if (text_starts_with(at, "\\\n")) {
            splitter.at += 2;
            continue;
        }
        if (strchr(SEPARATORS, *at)) {
            is_piped_to = starts_command ? is_piped_to && *at != '|' : *at == '|';
            starts_command = true;
            splitter.at++;
            continue;
        }
        const char *arrow = at + strspn(at, "0123456789");
        bool is_redirected = *arrow == '<' || *arrow == '>', is_input = text_starts_with(arrow, "<<<");
        if (is_redirected) {
            arrow += strspn(arrow, "<>&");
            splitter.at = arrow + strspn(arrow, BLANKS);
        }
        splitter.word = add_word(words);
        take_word(&splitter);
        // A file's name has nothing to hide, unless a command makes it.
        if (is_redirected && !is_input && splitter.word->first_substitution == NOWHERE) {
            drop_last(words);
            continue;
        }
        splitter.word->starts_command = starts_command;
        splitter.word->is_piped_to = starts_command && is_piped_to;
        splitter.word->is_input = is_input;
        starts_command = false;
    }
}

void shell_words_free(shell_words *words)
{
    while (words->count)
        drop_last(words);
    free(words->items);
    *words = (shell_words){0};
}
