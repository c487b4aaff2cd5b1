// Gathers allowed reads into a batch, which event/read_batch.h describes. Hashing and compressing cost by the
// byte, so what the reads have in common is written once.
//
// `verify` checks exported records by batching them again, so the same reads must always give the same bytes.
// A change to what this writes needs a new op.
#pragma once

#include "base/intern.h"
#include "event/read_batch.h"
#include "event/record.h"

#define GUESS_BITS 7

// Reads that differ from this one only in their time and target have its shared members, which need not be
// printed again.
struct printed_read {
    struct action action;
    struct buffer texts; // What it points to.
    uint32_t shared;
};

struct batcher {
    uint64_t count;
    long long first_us, last_us;
    size_t expanded_bytes; // At most.
    struct intern shared, paths;
    VECTOR(uint32_t) numbers; // The directory that each of `paths` is.
    uint32_t directory_count;
    uint32_t guesses[1 << GUESS_BITS];
    uint32_t current_shared, current_directory;
    struct buffer directories_text, files_text;
    VECTOR(struct printed_read) printed;
};

#define AUTO_BATCHER CLEANUP(batcher_free)

// Whether it is an allowed read of a path, with nothing unusual to say.
bool batcher_takes(const struct action *action);
void batcher_add_read(struct batcher *batcher, const struct action *read);
// Adds a record that read_batch_expand made. Returns false if it cannot be one.
bool batcher_add_record(struct batcher *batcher, const char *line);
bool batcher_is_full(const struct batcher *batcher);
// Appends the line's members from "type" up to the seal. A single read is written as an ordinary record.
void batcher_print(const struct batcher *batcher, struct buffer *line);
void batcher_free(struct batcher *batcher);
