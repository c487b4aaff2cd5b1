// Turns the actions of a log into a corpus that expects the verdicts they got.
#pragma once

#include "report/filter.h"

struct conversion {
    struct filter *filter;
    struct intern ids;
    VECTOR(cJSON *) sandboxes; // By an id's number: what its start and reloads said.
    struct intern actions;
    VECTOR(cJSON *) probes; // By an action's number. NULL for one that was dropped.
    cJSON *left_out;        // A count for each reason.
    struct intern policies; // The hashes of those that a probe came from.
    size_t contradicted;
};

#define AUTO_CONVERSION CLEANUP(conversion_free)

// A visitor's function, whose context is the `struct conversion`. Takes every record, in order.
void conversion_add(const cJSON *record, const char *line, void *conversion);
// The corpus goes to stdout, and what was left out to stderr. Fails if there is no probe.
int conversion_print(const struct conversion *conversion);
void conversion_free(struct conversion *conversion);

// from_record.c. `effective_policy` has the members of the sandbox's start record. Returns NULL and sets
// `reason` if no probe would get the same verdict.
cJSON *probe_from_record(const cJSON *record, const cJSON *effective_policy, const char **reason);
// Expects the record's rule without its index, which changes whenever a list is edited.
void probe_expect_rule(cJSON *probe, const cJSON *record);
