// Appends records to the log's live segment, numbering them and chaining each sandbox's.
#pragma once

#include "log/batcher.h"
#include "log/reserve.h"
#include "log/segments.h"

enum entry_role {
    ENTRY_PLAIN,
    ENTRY_OPENS_CHAIN, // A sandbox's start, or its adoption.
    ENTRY_SIGNS_CHAIN,
    ENTRY_ENDS_CHAIN, // Signs it too.
};

struct log_entry {
    uint64_t wall_ns;
    const char *sandbox;
    uid_t owner;
    const char *members; // JSON without the braces, starting with "type".
    uint64_t count;
    // It may use up the reserve. If it cannot be written, it waits for the next flush.
    bool retry_on_write_error;
    enum entry_role role;
};

// A sandbox whose end record is not on the disk yet.
struct open_chain {
    char sandbox[LINE_ID_BYTES];
    uid_t owner;
    struct chain added, written;
    bool is_signed, has_ended;
    struct batcher *reads; // Its latest, which have no numbers yet. NULL if there are none.
};

struct log_writer {
    char *directory;
    int file;
    off_t size;
    struct reserve reserve;
    off_t reserve_wanted;
    int write_error;           // The errno of the last write, or 0.
    bool has_dropped_retries;  // More waited than memory is spent on.
    bool is_incomplete;        // INCOMPLETE_FILE is there.
    bool is_disturbed;         // Someone else has cut or removed the live segment, so it is time for another.
    uint64_t from;             // The live segment's first sequence number.
    uint64_t sequence;         // Of the last record added.
    uint64_t written_sequence; // Of the last one on disk.
    uint64_t head_sequence;    // As the head file has it.
    bool has_head;
    bool has_rebooted;                  // Since the head that the last writer left, as far as can be told.
    uint64_t resumed_after, resumed_ns; // What the last writer left, and when this one began.
    char *id;                           // Stays with the directory for good, as does the key.
    char *boot_id;
    struct signing_key key;
    struct buffer host; // As a JSON string.
    struct buffer waiting;
    size_t open_batches;
    VECTOR(struct log_entry) retries; // Those among the waiting. Their strings are in `owned`.
    strings owned;
    VECTOR(struct open_chain) chains;
};

// resume.c. Carries on from wherever the last writer stopped, or died. What that one lost is the subject of
// loss records, which wait for the first flush.
int log_writer_open(const char *directory, off_t reserve_bytes, struct log_writer *writer);

void log_writer_add(struct log_writer *writer, struct log_entry entry);
// Holds an allowed read until the sandbox's next other record, or the next flush, so that a run of them is
// sealed once. Returns false, and adds nothing, if it is another action or the sandbox has no chain.
bool log_writer_add_read(struct log_writer *writer, const char *sandbox, const struct action *action);
bool log_writer_has_waiting(const struct log_writer *writer);
// A loss that is no sandbox's. `members` follow the op, each after a comma.
void log_writer_add_loss(struct log_writer *writer, const char *op, const char *members);
// On failure the log is marked incomplete, and the waiting records are dropped, but for those to retry.
int log_writer_flush(struct log_writer *writer);
// Writes one record now, or fails and drops it. It may use half of the reserve. Flush first.
int log_writer_commit(struct log_writer *writer, struct log_entry entry);
// Fails if records would be lost now.
int log_writer_check(struct log_writer *writer);
void log_writer_mark_incomplete(struct log_writer *writer, bool is_incomplete);
// Adds a signed record to each chain whose last is not.
void log_writer_add_checkpoints(struct log_writer *writer, uint64_t wall_ns);
int log_writer_save_head(struct log_writer *writer);
// Closes the live segment, if there is one, and starts the next.
int log_writer_rotate(struct log_writer *writer);
// NULL if the log has no start of that sandbox, or has its end.
struct open_chain *log_writer_find_chain(const struct log_writer *writer, const char *sandbox);
// Adds it if it is not there.
struct open_chain *log_writer_open_chain(struct log_writer *writer, const char *sandbox, uid_t owner);
void log_writer_forget_ended(struct log_writer *writer);
void log_writer_close(struct log_writer *writer);
