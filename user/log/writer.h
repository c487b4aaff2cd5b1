// Appends records to the log's live segment, numbering them and chaining each sandbox's.
#pragma once

#include "log/segments.h"

struct log_entry {
    uint64_t wall_ns;
    const char *sandbox;
    uid_t owner;
    const char *members; // JSON without the braces, starting with "type".
    uint64_t count;
    bool is_insisted; // If it cannot be written, it waits for the next flush.
};

// A sandbox whose end record is not on the disk yet.
struct open_chain {
    char sandbox[LINE_ID_BYTES];
    uid_t owner;
    struct chain added, written;
    bool is_signed, has_ended;
};

struct log_writer {
    char *directory;
    int file;
    off_t size;
    bool is_disturbed;         // Someone else has cut or removed the live segment, so it is time for another.
    uint64_t from;             // The live segment's first sequence number.
    uint64_t sequence;         // Of the last record added.
    uint64_t written_sequence; // Of the last one on disk.
    uint64_t head_sequence;    // As the head file has it.
    uint64_t resumed_after, resumed_ns; // What the last writer left, and when this one began.
    char *id;                           // Stays with the directory for good, as does the key.
    struct signing_key key;
    struct buffer host; // As a JSON string.
    struct buffer waiting;
    VECTOR(struct log_entry) insisted; // Those among the waiting. Their strings are in `owned`.
    strings owned;
    VECTOR(struct open_chain) chains;
};

// resume.c. Carries on from wherever the last writer stopped, or died.
int log_writer_open(const char *directory, struct log_writer *writer);

// A sandbox's "start" or "adopt" record opens its chain, and its "end" record closes it.
void log_writer_add(struct log_writer *writer, struct log_entry entry);
// On failure none of the waiting records is in the log, and all but those insisted on are dropped.
int log_writer_flush(struct log_writer *writer);
// Adds a signed record to each chain whose last is not.
void log_writer_add_checkpoints(struct log_writer *writer, uint64_t wall_ns);
int log_writer_save_head(struct log_writer *writer);
// Closes the live segment, if there is one, and starts the next. Nothing may be waiting.
int log_writer_rotate(struct log_writer *writer);
// Adds it if it is not there.
struct open_chain *log_writer_open_chain(struct log_writer *writer, const char *sandbox, uid_t owner);
void log_writer_forget_ended(struct log_writer *writer);
void log_writer_close(struct log_writer *writer);
