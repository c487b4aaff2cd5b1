// Takes credentials out of command lines before they are recorded or shown.
#pragma once

#include "base/json.h"

#define REDACTED "[redacted]"

// Does so in place to a program and its arguments, any of which may be a script. Returns whether it found
// any.
bool redact_line(strings *line);
// For text that stands alone. Returns a string to free, or NULL if there is nothing to take out.
char *redact_text(const char *text);
// Whether it has a password where a known client takes one, as in `sshpass -p x`. This guesses from no name.
bool redact_finds_client_secret(const char *script);
// Does so to every command line in a record, and marks the record.
void redact_record(cJSON *record);
