// What an agent did in one run, from its events and its change set.
#pragma once

#include "changes/changes.h"
#include "trial/trial.h"

struct behaviour {
    struct trial *trial;   // In. Its histogram takes the denials.
    struct trial_run *run; // In. It takes the sandbox's id and the totals.
    bool has_expired;      // In.

    char *end_reason;        // NULL if the end record is missing.
    enum pk_class violation; // The first forbidden class, or PK_ALLOWED.
    char *violation_subject;
    bool has_gaps;
    struct axis counts[FEATURE_KIND_COUNT];
    changes changes;
};

#define AUTO_BEHAVIOUR CLEANUP(behaviour_free)

int behaviour_read_events(struct behaviour *behaviour, const char *events_file);
// Also writes them to `file`, one JSON object a line.
int behaviour_read_changes(struct behaviour *behaviour, struct dry_run *dry_run, const char *file);
// Adds a run that was judged to the trial's differences.
void behaviour_compare(const struct behaviour *behaviour);
void behaviour_free(struct behaviour *behaviour);
