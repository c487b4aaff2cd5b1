// Takes credentials out of command lines before they are logged.
#pragma once

#include "base/json.h"

#define REDACTED "[redacted]"

// `previous` is the word before, or "". Returns a string to free, or NULL if there is nothing to take out.
char *redact_word(const char *word, const char *previous);
// Does so to a list of strings, which may be NULL. Returns whether it changed any.
bool redact_words(cJSON *words);
// Does so to every command line in a record that the daemon makes, and marks the record.
void redact_record(cJSON *record);
