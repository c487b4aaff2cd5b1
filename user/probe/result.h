// How one probe went.
#pragma once

#include "base/json.h"
#include "report/junit.h"

struct result {
    enum junit_result kind; // An error is a probe that could not be carried out.
    char *message;          // Unless it passed.
    cJSON *found;           // For --json: an action's "verdict" and "event", a step's "status" and "output".
};

#define AUTO_RESULT CLEANUP(result_free)

// Takes the message over. The first failure stands.
static inline void result_fail(struct result *result, enum junit_result kind, char *message)
{
    if (result->message) {
        free(message);
        return;
    }
    result->kind = kind;
    result->message = message;
}

static inline void result_free(struct result *result)
{
    free(result->message);
    json_free(&result->found);
}
