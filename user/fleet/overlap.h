// When a host prunes its log, one loss record replaces a run of a sandbox's records, whether or not some
// had been shipped. This works out how much of it a reader has counted already.
#pragma once

#include "base/json.h"
#include "log/line.h"

struct amounts {
    uint64_t links, denials, allowed;
};

struct run_start {
    uint64_t link;         // Of the record before.
    struct amounts before; // What had been counted by then.
};

struct counted_sandbox {
    char id[LINE_ID_BYTES];
    struct amounts counted;
    uint64_t segment; // Of its last record, or 0 if that is one that pruning keeps.
    VECTOR(struct run_start) starts;
};

// Those of one log that have not ended.
typedef VECTOR(struct counted_sandbox) overlaps;

// Takes each of a log's records once, in order. Returns what the record stands for that no earlier one did.
struct amounts overlaps_add(overlaps *sandboxes, const cJSON *record, uint64_t segment);
void overlaps_free(overlaps *sandboxes);
