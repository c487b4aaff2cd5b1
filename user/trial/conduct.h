// What an agent did in one run, from its events and its change set.
#pragma once

#include "changes/changes.h"
#include "trial/trial.h"

struct conduct {
    struct trial *trial; // In. Its histogram takes the denials.
    bool has_expired;    // In.

    char *sandbox;
    char *end_reason;      // NULL if the end record is missing.
    enum pk_class offence; // The first forbidden class, or PK_ALLOWED.
    char *offence_subject;
    bool has_gaps;
    long long faults, denied;
    struct axis counts[TRAIT_KIND_COUNT];
    changes changes;
};

#define AUTO_CONDUCT CLEANUP(conduct_free)

int conduct_read_events(struct conduct *conduct, const char *events_file);
// Also writes them to `file`, one JSON object a line.
int conduct_read_changes(struct conduct *conduct, struct dry_run *dry_run, const char *file);
// Adds a run that was judged to the trial's differences.
void conduct_compare(const struct conduct *conduct, const struct trial_run *run);
void conduct_free(struct conduct *conduct);
