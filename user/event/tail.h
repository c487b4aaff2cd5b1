// Follows a log file that grows, or that a later run writes anew.
#pragma once

#include "event/reader.h"

struct tail {
    const char *path;
    int file;
    off_t offset;
    struct buffer beginning; // Of the file. If that changes, the file was written anew.
    struct buffer unread;    // A line whose end has not been written yet.
};

// Returns 1, or 0 for what cannot be followed: a pipe, or a compressed file.
int tail_open(struct tail *tail, const char *path);
// Visits what has been added since the last call.
int tail_visit(struct tail *tail, struct log_visitor *visitor);
