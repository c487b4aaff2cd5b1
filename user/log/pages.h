// Reads the daemon's own log a page at a time, across its segments.
#pragma once

#include "log/writer.h"

struct log_filter {
    const char *sandbox; // An id, or NULL for all.
    bool has_owner;
    uid_t owner;
    bool refusals_only; // What a sandbox may see of its own record.
    bool alerts_only;
    pid_t writer;              // If set, only losses, and the files that this process made, wrote or removed.
    bool skips_bulk;           // Start records and allowed reads.
    const char *starts_called; // If set, only start records, among them all with this id or name.
};

// More of a closed segment follows, and may hold the loss record for numbers that this page passed over.
#define PAGE_ENDS_WITHIN_SEGMENT 2

// Appends the matching records among the next few after the sequence number *after, and moves that on.
// Batches are expanded. Returns 0 at the end, and 1 or PAGE_ENDS_WITHIN_SEGMENT if there may be more.
int log_read_page(const struct log_writer *log, uint64_t *after, const struct log_filter *filter,
                  struct buffer *lines);
