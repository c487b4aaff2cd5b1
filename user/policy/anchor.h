// Making a relative entry absolute, where it is meant to start at a directory other than the workspace.
#pragma once

#include "policy/typos.h"

// `text` must be valid for its kind. One that has no relative path, or that matches anywhere, stays as it is.
// Returns a string to free.
char *anchor_entry(enum entry_kind kind, const char *text, const char *directory);
// For a valid policy that was written for `directory`, and is used in one beneath it.
void anchor_document(cJSON *document, const char *directory);
