// What a release gives a host: {"ceiling": a policy, "policies": {NAME: a policy}}.
#pragma once

#include "base/json.h"

#define MAX_NAMED_POLICIES 256

// From files, and checked. `directory` holds NAME.json files; with NULL, there is no "policies" yet.
int content_load(const char *ceiling, const char *directory, cJSON **content);
// Compiles each part as it would be stored. `on_progress` is called after each, and may be NULL.
int content_check(const cJSON *content, void (*on_progress)(void));
// A part as the text of a file. Returns a string to free.
char *content_text(const cJSON *policy);
