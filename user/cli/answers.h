// Showing requests for approval, and answering them.
#pragma once

#include "control/message.h"

enum answer {
    ANSWER_ONCE,
    ANSWER_FOR_RUN,
    ANSWER_FOR_GOOD,
    ANSWER_NO,
};

// answers.c
// The reply's "approvals" are the user's requests, oldest first.
int answers_list(struct message *reply, bool reveals);
// NULL if there is none with that id.
const cJSON *answers_find(const struct message *reply, const char *id);
void answers_print_request(const cJSON *request);
// Why it can only be approved once, or NULL if a grant can cover it.
const char *answers_limit(const cJSON *request);
// Prints what it did.
int answers_give(const cJSON *request, enum answer answer);

// follow.c: asks about each request, until the user quits.
int answers_follow(bool reveals);
