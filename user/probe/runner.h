// One run of a corpus, from its first probe to its last.
#pragma once

#include "probe/reporter.h"
#include "probe/sandbox.h"

// Never freed: the process ends with it.
struct probe_runner {
    struct probe_config config;
    struct corpus corpus;
    cJSON *variables; // In: an empty object.
    bool uses_scratch;
    char *scratch;                                           // Once it is made.
    struct probe_sandbox sandboxes[MAX_PROBE_SANDBOXES + 1]; // By the corpus's numbers.
    size_t sandbox_count;
};

// `assignment` is NAME=VALUE.
int runner_set_variable(struct probe_runner *runner, const char *assignment);
// Checks all of the corpus, and compiles its policies. The file is NULL for the shipped one, or "-".
int runner_prepare(struct probe_runner *runner, const char *corpus_file);
// Returns whether every probe was attempted and passed. Leaves no sandbox or file behind.
bool runner_run(struct probe_runner *runner, struct reporter *reporter);
