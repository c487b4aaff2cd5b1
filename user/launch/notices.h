// What the launcher has to say while the command runs. It is held while a full-screen program has the
// terminal.
#pragma once

#include "base/json.h"

struct notices {
    VECTOR(cJSON *) alerts;
    strings lines;
};

void notices_add_alert(struct notices *notices, const cJSON *alert);
// Prints what it can, and keeps the rest.
void notices_show(struct notices *notices);
// Once the sandbox has ended, prints all that still matters.
void notices_finish(struct notices *notices);
void notices_free(struct notices *notices);

static inline bool notices_are_held(const struct notices *notices)
{
    return notices->alerts.count || notices->lines.count;
}
