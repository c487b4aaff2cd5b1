// One exact command, written as for a shell.
#pragma once

#include "base/memory.h"

// Undoes a shell's quoting, and so text_for_shell's. Refuses what a shell would expand, or take for more than
// one command.
int shell_line_split(const char *line, strings *words);
// The same words as action_exact_command gives them, with the program's file first. Sets a string to free.
int shell_line_normalise(const char *line, char **normal);
