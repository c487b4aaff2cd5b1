// Turns the hosts' batches into records: each one once, under the name of the host that really sent it,
// and with a loss record for those that never came.
#pragma once

#include "base/intern.h"
#include "event/parser.h"
#include "fleet/batch.h"
#include "fleet/overlap.h"

struct followed_log {
    uint64_t through;    // Every number up to this is accounted for, but for
    uint64_t missing;    // this many, which a loss record may yet stand in for.
    long long latest_us; // The latest time of any record.
    overlaps sandboxes;
};

struct reassembly {
    bool qualifies;      // In: a sandbox becomes ID@HOST, so that no view can mix up two hosts'.
    struct buffer lines; // Out. What is no record becomes a line that is none either.

    struct intern keys; // A host and a log's id.
    VECTOR(struct followed_log) logs;
    struct intern blamed; // Hosts that have sent what is no record.
    struct parser parser;
    struct buffer text;
};

#define AUTO_REASSEMBLY CLEANUP(reassembly_free)

// `time_ns` is when the server stored it.
void reassembly_take(struct reassembly *reassembly, natsMsg *message, uint64_t time_ns);
void reassembly_free(struct reassembly *reassembly);
