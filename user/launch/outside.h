// What a program that runs outside the sandbox may be given. The plan is compiled.
#pragma once

#include "policy/plan.h"

// A PATH on which no name leads to what the sandbox can write.
struct outside_path {
    struct buffer value;
    strings stand_ins; // Temporary. Each links to the safe names of a directory that has others too.
};

#define AUTO_OUTSIDE_PATH CLEANUP(outside_path_free)

bool outside_can_write_in(const struct plan *plan, const char *path);
// Whether the sandbox can write neither it nor the interpreter that it names.
bool outside_trusts_program(const struct plan *plan, const char *program);
// Whether NAME=value names no place that the sandbox can write, as PYTHONPATH or NODE_OPTIONS may.
bool outside_trusts_variable(const struct plan *plan, const char *variable);
struct outside_path outside_path_make(const struct plan *plan);
// Once the programs have ended.
void outside_path_free(struct outside_path *path);
