// One command entry: a program and the words it must start with.
#pragma once

#include "base/memory.h"

// Splits at spaces outside quotes. The first word is the program.
int command_split(const char *text, strings *words);
// An entry for a program's name or path pattern and perhaps one word, or NULL if none can spell them. Returns
// a string to free.
char *command_join_pattern(const char *pattern, const char *word);
