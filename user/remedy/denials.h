// A log's denials, with repeats of one thing put together.
#pragma once

#include <stdio.h>

#include "base/intern.h"
#include "base/json.h"
#include "remedy/scope.h"
#include "shared/event.h"

struct denial {
    cJSON *record; // The latest.
    long long count;
    struct surroundings surroundings; // Borrowed from the list.
};

struct denials {
    bool keeps_quiet;  // In: also gather those that a profile expects.
    bool keeps_latest; // In: past the limit on groups, drop the oldest and not the newest.
    VECTOR(struct denial) groups;
    struct intern keys;
    struct intern sandboxes;
    VECTOR(struct surroundings) surroundings; // For each of those.
    // The quiet refusals that are not in `groups`: how many, and what they were of, less the noise.
    long long quiet;
    strings quiet_subjects;
    // Attempts. Those that audit mode let through, and injected faults, are in `by_class` too.
    long long denied, audited, lost, by_class[PK_CLASS_COUNT];
};

#define AUTO_DENIALS CLEANUP(denials_free)

// For a sandbox whose start record will not be added. `context` is as in that record.
void denials_locate(struct denials *denials, const char *sandbox, const cJSON *context);
const struct surroundings *denials_surroundings(const struct denials *denials, const char *sandbox);
// Takes any record, and keeps it if it is a denial or a loss.
void denials_add(struct denials *denials, const cJSON *record);
// Oldest first, by each group's latest record. Nothing can be added afterwards.
void denials_sort(struct denials *denials);
void denials_free(struct denials *denials);

// A live sandbox's remedy is a grant for now, and an ended one's a grant to save.
void denial_print(FILE *stream, const struct denial *denial, bool is_live);
cJSON *denial_to_json(const struct denial *denial, bool is_live);
// What `run` says at the end. Nothing, if nothing was denied. `sandbox` is NULL if `why` does not know it.
void denials_print_summary(const struct denials *denials, const char *sandbox);
