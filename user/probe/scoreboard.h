// The results of a run of probes: for people as they come, or as JSON, and as JUnit.
#pragma once

#include "probe/corpus.h"
#include "probe/result.h"

struct scoreboard {
    const char *corpus;
    cJSON *listing; // If set, results go here and are not printed.
    struct junit junit;
    const char *group; // Of the last probe.
};

#define AUTO_SCOREBOARD CLEANUP(scoreboard_free)

void scoreboard_add(struct scoreboard *board, const struct probe *probe, const struct result *result,
                    double seconds);
// For a run that could not start, or was cut short.
void scoreboard_abandon(struct scoreboard *board, const char *cause);
// Prints the totals, or the JSON. Returns whether all passed.
bool scoreboard_finish(struct scoreboard *board);
void scoreboard_free(struct scoreboard *board);
