// Splits text into words and commands as a shell would, remembering where each byte came from. It runs
// nothing and refuses nothing: the text may as well be prose or SQL.
#pragma once

#include "base/buffer.h"

#define NOWHERE SIZE_MAX

struct shell_word {
    struct buffer text;    // Without its quoting. A command substitution is left in it as "(…)".
    VECTOR(size_t) places; // For each byte, its offset in the outermost text.
    // Offsets in the text, or NOWHERE.
    size_t first_quote, first_substitution, last_variable;
    bool starts_command;
    bool is_piped_to; // Of a command's first word: it reads what the command before it prints.
    bool is_input;    // It follows <<<.
};

typedef VECTOR(struct shell_word) shell_words;
#define AUTO_SHELL_WORDS CLEANUP(shell_words_free)

// Adds a word that needs no splitting, such as one of an argv, which starts at `place`.
void shell_words_add(shell_words *words, const char *text, size_t place);
// Adds the words within `outer`, but not the targets of redirections.
void shell_words_split(shell_words *words, const struct shell_word *outer);
void shell_words_free(shell_words *words);
