// Reads logs: a page at a time from the host's, or a record at a time from any file.
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/json.h"

// A start record holds a whole policy.
#define LOG_MAX_LINE_BYTES (8 << 20)

struct log_filter {
    const char *sandbox; // An id, or NULL for all.
    bool has_owner;
    uid_t owner;
    bool refusals_only; // What a sandbox may see of its own record.
};

// Appends the matching whole lines of about a megabyte of the log, and moves *offset past it.
// Returns 1 if there may be more, 0 at the end.
int log_read_page(int file, off_t *offset, const struct log_filter *filter, struct buffer *lines);

struct log_visitor {
    // Both are valid only during the call.
    void (*visit)(const cJSON *record, const char *line, void *context);
    void *context;
    size_t skipped; // Lines that are not blank and not records.
    bool is_cut;    // A compressed file ended early, so an unknown number of records is missing.
};

// Whether the record has this type, and this op unless that is NULL.
bool record_is(const cJSON *record, const char *type, const char *op);
// Visits each line. The text is cut up in place.
void log_visit_lines(char *text, size_t length, struct log_visitor *visitor);
// Plain or gzip, from where the descriptor stands to the end.
int log_visit_file(int file, struct log_visitor *visitor);
