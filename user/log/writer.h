// Appends records to the log, numbering them.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

#define LOG_FILE_NAME "events.jsonl"

struct log_writer {
    int file;
    off_t size;
    uint64_t sequence;         // Of the last record added.
    uint64_t written_sequence; // Of the last one on disk.
    char *id;                  // Stays with the directory for good.
    struct buffer host;        // As a JSON string.
    struct buffer waiting;
};

int log_writer_open(const char *directory, struct log_writer *writer);
// `members` is JSON without the braces, starting with "type".
void log_writer_add(struct log_writer *writer, uint64_t wall_ns, const char *sandbox, uid_t owner,
                    const char *members, uint64_t count);
// Updates `size` and returns it. An administrator may have emptied the file to free space.
off_t log_writer_measure(struct log_writer *writer);
// On failure none of the waiting records is in the log, and they are dropped.
int log_writer_flush(struct log_writer *writer);
void log_writer_close(struct log_writer *writer);
