// Reads any log, a record at a time.
#pragma once

#include "base/buffer.h"
#include "base/json.h"

// A start record holds a whole policy.
#define LOG_MAX_LINE_BYTES (8 << 20)

struct log_visitor {
    // Both are valid only during the call.
    void (*visit)(const cJSON *record, const char *line, void *context);
    void *context;
    size_t skipped; // Lines that are not blank and not records.
    bool is_cut;    // A compressed file ended early, so an unknown number of records is missing.
};

// Whether the record has this type, and this op unless that is NULL.
bool record_is(const cJSON *record, const char *type, const char *op);
// Visits each line, or each record of a line that is a batch. The text is cut up in place.
void log_visit_lines(char *text, size_t length, struct log_visitor *visitor);
// Visits the lines that the next chunk of a stream completes, and keeps the rest in `unread`. Fails if that
// is longer than any record.
int log_visit_chunk(struct buffer *unread, const char *chunk, size_t length, struct log_visitor *visitor);
// Plain or gzip, from where the descriptor stands to the end.
int log_visit_file(int file, struct log_visitor *visitor);
