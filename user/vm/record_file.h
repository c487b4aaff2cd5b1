// Where a guest's records end up on the host. What arrives may be anything, and only records are kept.
#pragma once

#include "launch/supervise.h"

struct record_file {
    struct launch *launch; // Its events file is written.
    struct outcome *outcome;
    char *own_path;    // Set if the user named no file.
    char *write_error; // Why the file could no longer be written, or NULL.
    char *sandbox;     // The id, once the start record has come.
    struct buffer unread, unwritten;
    bool has_gaps;
};

#define AUTO_RECORD_FILE CLEANUP(record_file_free)

int record_file_open(struct launch *launch, struct outcome *outcome, struct record_file *file);
// Takes in all that the descriptor, which does not block, has now.
void record_file_read(struct record_file *file, int source);
// Settles whether the record is whole, and says what happened and where the record is.
void record_file_print_summary(struct record_file *file);
void record_file_free(struct record_file *file);
