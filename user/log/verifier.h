// Checks a log's lines, in order, against their hashes, links, numbers and signatures.
#pragma once

#include "base/intern.h"
#include "log/segments.h"

struct tracked_chain {
    struct chain at;
    uint64_t sequence;                         // Of its last record.
    uint64_t unsigned_records, first_unsigned; // Since its last signature.
    bool has_ended;
};

struct verifier {
    // In.
    bool has_key;
    struct public_key key;
    const char *file; // For messages, as is the next.
    size_t line_number;

    // Out.
    uint64_t records, pruned_records, unsigned_records;
    struct flaw {
        const char *kind; // "edited", "removed", "reordered", "cut" or "untrusted"; NULL while all is well.
        uint64_t sequence;
        char *file, *message;
        size_t line_number;
    } finding;       // The first.
    bool is_settled; // No further line can change the finding.

    struct intern ids;
    VECTOR(struct tracked_chain) chains;
    uint64_t first_sequence, sequence;
    cJSON *segment; // The last header. With one, every sequence number has to be accounted for.
    uint64_t records_in_segment;
    // What looked removed, and was only reordered if it turns up later.
    uint64_t missed_sequence, missed_link;
    uint32_t missed_chain;
};

#define AUTO_VERIFIER CLEANUP(verifier_free)

// `text` ends in NUL, with no line break. A last line that had none `is_unfinished`.
void verifier_take(struct verifier *verifier, const char *text, size_t length, bool is_unfinished);
// `head` is the text of the head file if the lines were a whole directory's, and otherwise NULL.
void verifier_finish(struct verifier *verifier, const char *head);
void verifier_free(struct verifier *verifier);
