// The results of a run of probes: for people as they come, or as JSON, and as JUnit.
#pragma once

#include "probe/corpus.h"
#include "probe/result.h"

struct reporter {
    const char *corpus;
    cJSON *listing; // If set, results go here and are not printed.
    struct junit junit;
    const char *group; // Of the last probe.
};

void reporter_add(struct reporter *reporter, const struct probe *probe, const struct result *result);
// For a run that could not start, or was cut short.
void reporter_abort(struct reporter *reporter, const char *cause);
// Prints the totals, or the JSON. Returns whether all passed.
bool reporter_finish(struct reporter *reporter);
