// A record that has a verdict, in words.
#pragma once

#include "base/json.h"

enum deed {
    DEED_READ,
    DEED_WRITTEN,
    DEED_RUN,
    DEED_REACHED,
    DEED_REFUSED,
    DEED_APPROVED,
    DEED_COUNT,
};

extern const char *const deed_names[DEED_COUNT];

bool record_is_action(const cJSON *record);
bool record_has(const cJSON *record, const char *key, const char *value);
// Whether it was denied, or a fault hit it.
bool record_failed(const cJSON *record);
// Whether the policy allowed it, even if a fault then hit it.
bool record_was_allowed(const cJSON *record);
// What audit mode let through counts as what it did.
enum deed action_deed(const cJSON *record);
// The command line, the path or the destination. Returns a string to free.
char *action_subject(const cJSON *record);
