// Where common clients take a password: policy/secret-arguments.json.
#pragma once

#include "event/shell_words.h"

// Lowers starts[i] to the offset at which a secret starts in word i. It lasts to the end of the word.
void secret_arguments_find(const shell_words *words, size_t *starts);
