// Entries that are well-formed, but cannot mean what their writer meant: they would match nothing, silently.
#pragma once

#include "policy/policy.h"

enum entry_kind {
    ENTRY_TEXT, // Anything goes.
    ENTRY_NAME,
    ENTRY_ALLOWED_PATH,
    ENTRY_BLOCKED_PATH,
    ENTRY_DESTINATION,
    ENTRY_COMMAND,
};

// For an entry that is malformed: if a list or a lookalike is the likely cause, makes that the error message.
void typos_explain(enum entry_kind kind, const char *text);
// For a file that a person wrote. What was once accepted, as in a log or a signed bundle, is read without
// this.
int typos_check(const struct policy *policy);
// Also checks that it is a policy.
int typos_check_document(const cJSON *document, const char *file);
// For one entry of a list. The error message is the cause alone.
int typos_check_entry(const char *section, const char *name, const char *text);
