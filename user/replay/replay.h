// Judges a log's actions again, with the kernel's matcher and from the log alone.
#pragma once

#include "replay/replay_output.h"
#include "report/filter.h"

struct replay {
    const struct policy *candidate; // NULL to judge each sandbox by its own.
    struct filter *filter;
    struct replay_output output;
    size_t starts;       // Out: how many sandboxes had a start record.
    char *other_version; // Out: of a picket that wrote the log and is not this one.
    char *failure;       // Out: why the candidate does not compile.
    struct intern ids;
    VECTOR(struct replayed *) sandboxes; // By an id's number.
};

#define AUTO_REPLAY CLEANUP(replay_free)

// Takes every record, in order, and reports on those that the filter accepts. A script's finding
// waits until its interpreter is known.
void replay_add(struct replay *replay, const cJSON *record);
void replay_finish(struct replay *replay);
void replay_free(struct replay *replay);
