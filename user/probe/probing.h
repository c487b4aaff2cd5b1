// One run of a corpus, from its first probe to its last.
#pragma once

#include "probe/scoreboard.h"
#include "probe/stage.h"

struct probing {
    struct setting setting;
    struct corpus corpus;
    cJSON *variables;
    bool uses_scratch;
    char *scratch; // Once it is made.
    struct stage stages[MAX_STAGES + 1];
    size_t stage_count;
};

#define AUTO_PROBING CLEANUP(probing_free)

// `assignment` is NAME=VALUE.
int probing_set_variable(struct probing *probing, const char *assignment);
// Checks all of the corpus, and compiles its policies. The file is NULL for the shipped one, or "-".
int probing_prepare(struct probing *probing, const char *corpus_file);
// Fails if no probe could be attempted, or a signal cut the run short. Leaves no sandbox or file behind.
int probing_run(struct probing *probing, struct scoreboard *board);
void probing_free(struct probing *probing);
