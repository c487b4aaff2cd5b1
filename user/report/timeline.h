// Prints a log as what happened, in order, and then each sandbox's processes as a tree.
#pragma once

#include "report/filter.h"

struct timeline {
    bool as_json;
    struct filter *filter;
    struct intern ids;
    VECTOR(struct activity *) activities; // By an id's number. NULL once it has been printed.
    char *heading;                        // The sandbox and the day of the last line.
    size_t entries;
    struct buffer processes; // As JSON, for the end.
};

#define AUTO_TIMELINE CLEANUP(timeline_free)

// Takes every record, and prints to stdout those that the filter accepts.
void timeline_add(struct timeline *timeline, const cJSON *record);
void timeline_finish(struct timeline *timeline, size_t skipped_lines);
void timeline_free(struct timeline *timeline);
