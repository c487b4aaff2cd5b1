// Who started whom in one sandbox, as far as its records tell. A fork is not recorded, so a process
// is known only once it acts, or its child does.
#pragma once

#include "base/intern.h"
#include "base/json.h"

#define NO_PROCESS SIZE_MAX

struct tree_node {
    long long pid, started_us;
    size_t parent; // Or NO_PROCESS.
    unsigned depth;
    bool has_acted; // If not, it is known only as a parent, and its own parent is a guess.
};

struct process_tree {
    bool has_one_root; // In: all descend from the first process, as under `run`.
    VECTOR(struct tree_node) nodes;
    struct intern pids;
    VECTOR(size_t) holders; // By a pid's number: the node that has it now.
};

// The number of the record's process, or NO_PROCESS. *is_new is set if this is its first record.
size_t process_tree_place(struct process_tree *tree, const cJSON *record, bool *is_new);
void process_tree_free(struct process_tree *tree);
