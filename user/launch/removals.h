// Tells from a sandbox's records which files in its scratch space may have been moved there. A move to
// another mount is a copy and an unlink, and only the unlink and the read before it are on record.
#pragma once

#include "base/intern.h"
#include "control/records.h"
#include "launch/launch.h"

// In microseconds of the wall clock.
struct period {
    long long from, until;
};

typedef VECTOR(struct period) periods;

struct file_use {
    long long first_read; // Or 0.
    long long last_write; // Or 0.
};

struct removal {
    uint32_t path;
    struct period period; // From when its content could be copied, until it was unlinked.
    bool is_by_mv;        // Which unlinks only what it has copied.
    bool was_own;         // The sandbox had written it, as it does its temporary files.
};

struct removals {
    const struct context *context;
    bool is_incomplete; // Records are missing, so any file may have been moved.
    struct intern paths;
    VECTOR(struct file_use) uses; // By path.
    VECTOR(struct removal) list;
    struct intern names;
    VECTOR(long long) name_times; // By name: the earliest that such a file could be copied.
    periods likely;               // Whatever was written in these may be a copy.
    periods possible;             // In these, only what was given an earlier time, as a move gives it.
};

#define AUTO_REMOVALS CLEANUP(removals_free)

// Whether the record is of a removal outside scratch space, or stands for records that may be.
bool removals_may_include(const struct context *context, const cJSON *record);
// Reads the sandbox's records from `start` on, if it is recorded.
void removals_read(struct removals *removals, struct log_place start, bool is_recorded);
bool removals_explain(const struct removals *removals, const char *name, const struct statx *status);
void removals_free(struct removals *removals);
