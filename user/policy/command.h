// One command entry: a program and the words it must start with.
#pragma once

#include "base/buffer.h"

enum word_kind {
    WORD_EXACT,
    WORD_PREFIX, // `text*`: one word that starts with the text.
    WORD_RUN,    // `*`: any number of words. Its text is "".
};

struct word {
    const char *text;
    enum word_kind kind;
};

typedef VECTOR(struct word) word_list;

struct command_entry {
    const char *program; // A name, or a path pattern.
    word_list words;     // Less a final `*`, since any arguments may follow an entry's words.
    bool ends_in_run;
    strings texts; // What the rest points to.
};

#define AUTO_COMMAND_ENTRY CLEANUP(command_entry_free)

// Splits at spaces outside quotes.
int command_parse(const char *text, struct command_entry *entry);
void command_entry_free(struct command_entry *entry);
// The shortest command line that the entry matches. The first word is the program.
int command_split(const char *text, strings *words);
// An entry for a program's name or path pattern and perhaps one word, or NULL if none can spell them. Returns
// a string to free.
char *command_join_pattern(const char *pattern, const char *word);
// Appends a word to an entry, in quotes if need be. Returns false if no entry can spell it.
bool command_add_word(struct buffer *entry, struct word word);
