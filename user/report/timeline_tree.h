// One sandbox's processes, with what each ran and how much it did.
#pragma once

#include "event/action.h"
#include "report/process_tree.h"

#define DEEPEST_INDENT 16

struct process_summary {
    char *command; // The last that it ran, or else what it was forked to run, or forked from.
    long long counts[ACTION_KIND_COUNT];
    bool is_shown;
};

struct activity {
    char *id, *title;
    struct process_tree tree;
    VECTOR(struct process_summary) summaries; // By a process's number.
};

struct activity *activity_new(const char *id);
// Returns the record's process, or NO_PROCESS. Only what is shown is counted.
size_t activity_add(struct activity *activity, const cJSON *record, bool is_shown);
// Both give the processes that have something shown, and their ancestors. Returns whether there were any.
bool activity_print(struct activity *activity);
// Appends items of an array.
void activity_add_json(struct activity *activity, struct buffer *items);
void activity_free(struct activity **activity);
