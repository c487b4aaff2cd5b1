// A fleet's denials and losses, counted by host.
#pragma once

#include "base/intern.h"
#include "base/json.h"

enum {
    HOST_DENIED,
    HOST_AUDITED,
    HOST_LOST,
    HOST_MISSING, // Records, of no known kind.
    HOST_COLUMNS
};

struct host_row {
    char *name;
    long long counts[HOST_COLUMNS];
};

// Never freed: the process ends with it.
struct host_tally {
    struct intern names;
    VECTOR(struct host_row) rows;
};

// Takes any record.
void host_tally_add(struct host_tally *tally, const cJSON *record);
// Sets "byHost" and "missingRecords".
void host_tally_add_json(const struct host_tally *tally, cJSON *report);
// The `most_rows` hosts with the most denials, to stdout. Nothing can be added afterwards.
void host_tally_print(struct host_tally *tally, size_t most_rows);
