// {{name}} in a probe's strings. Variables are an object of escaped strings; one that is null is yet to be
// captured. A value is never read again for names, and never split into words.
#pragma once

#include <regex.h>

#include "base/json.h"

#define CAPTURE_SYNTAX (REG_EXTENDED | REG_NEWLINE)

// Fails unless a corpus or the command line may set a variable of this name.
int variables_check_name(const char *name);
// Replaces them in the probe. Returns how many are yet to be captured; the error message names the last.
int variables_fill(const cJSON *variables, cJSON *probe);
// Escapes whatever in the probe would read as a variable.
void variables_protect(cJSON *probe);
