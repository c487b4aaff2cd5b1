// A line as the daemon writes it, read without parsing all of its JSON. The members read here come
// first or last, and a quote inside a string is always escaped, so no sandbox's text can pass for them.
#pragma once

#include "event/read_batch.h"
#include "log/chain.h"

#define LINE_ID_BYTES 32
// Stands for a sandbox in the records that are the whole host's. No sandbox's id is this short.
#define HOST_ID "host"

struct line {
    const char *text; // Ends in NUL, with no line break.
    size_t length;
    uint64_t sequence; // Of a batch, its last record's.
    char sandbox[LINE_ID_BYTES];
    uid_t owner;
    const char *members; // From "type" on.
    bool is_batch;
    uint64_t records; // 1, unless it is a batch.
};

// Returns false if it is no sandbox's record.
bool line_read(const char *text, size_t length, struct line *line);
// `op` may be NULL, for any.
bool line_is(const struct line *line, const char *type, const char *op);
// The last number with this key, or 0.
uint64_t line_number(const struct line *line, const char *key);

// Cuts the next line off *text, which ends in NUL. Returns NULL when no whole line is left.
char *lines_next(char **text, const char *end, size_t *length);
