// One sandbox's processes, with what each ran and how much it did.
#pragma once

#include "event/action.h"
#include "report/process_tree.h"

#define DEEPEST_INDENT 16

struct role {
    char *command; // The last that it ran, or else what it was forked to run, or forked from.
    long long counts[ACTION_KIND_COUNT];
    bool is_shown;
};

struct story {
    char *id, *title;
    struct process_tree tree;
    VECTOR(struct role) roles; // By a process's number.
};

struct story *story_new(const char *id);
// Returns the record's process, or NO_PROCESS. Only what is shown is counted.
size_t story_add(struct story *story, const cJSON *record, bool is_shown);
// Both give the processes that have something shown, and their ancestors. Returns whether there were any.
bool story_print(struct story *story);
// Appends items of an array.
void story_add_json(struct story *story, struct buffer *items);
void story_free(struct story **story);
