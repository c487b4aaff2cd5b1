// Classifies and describes a record that has a verdict.
#pragma once

#include "base/json.h"

enum action_kind {
    ACTION_READ,
    ACTION_WRITTEN,
    ACTION_RUN,
    ACTION_REACHED,
    ACTION_REFUSED,
    ACTION_APPROVED,
    ACTION_KIND_COUNT,
};

extern const char *const action_kind_names[ACTION_KIND_COUNT];

bool record_is_action(const cJSON *record);
bool record_has(const cJSON *record, const char *key, const char *value);
// Whether it was denied, or a fault hit it.
bool record_failed(const cJSON *record);
// Whether the policy allowed it, even if a fault then hit it.
bool record_was_allowed(const cJSON *record);
// An action that audit mode allowed counts as done, not as refused.
enum action_kind action_kind_of(const cJSON *record);
// The command line, the path or the destination. Returns a string to free.
char *action_subject(const cJSON *record);
// An exec's arguments after its program's file, as `allow --approve` keeps them. Returns a string to free.
char *action_exact_command(const cJSON *record);
