// Checks a log's lines, in order, against their hashes, links, numbers and signatures.
#pragma once

#include "base/intern.h"
#include "log/segments.h"

#define MAX_FLAWS 10000

// The records of an exported batch so far. They share one hash, which can be checked only with the last.
struct exported_batch {
    struct buffer lines;
    uint64_t count, size, first_sequence;
    struct chain before;
};

struct tracked_chain {
    struct chain at;                           // The furthest link so far.
    struct chain behind;                       // Where the records that come too late have got to.
    uint64_t sequence;                         // Of its last record.
    uint64_t unsigned_records, first_unsigned; // Since its last signature.
    bool has_ended;
    struct exported_batch batch;
};

struct flaw {
    const char *kind; // "edited", "removed", "reordered", "cut", "untrusted", "incomplete" or "torn".
    uint64_t sequence;
    const char *file, *message;
    size_t line_number;
    // What looks removed was only reordered if it turns up later. These are links if `chain` is set, which
    // counts from 1, and otherwise sequence numbers.
    struct gap {
        uint64_t first, last;
        uint32_t chain;
    } gap;
    uint64_t returned;
};

typedef VECTOR(struct flaw) flaw_list;

struct verifier {
    // In.
    bool has_key;
    struct public_key key;
    bool is_incomplete; // The directory has INCOMPLETE_FILE.
    const char *file;   // For messages, as is the next.
    size_t line_number;

    // Out.
    uint64_t records, pruned_records, unsigned_records;
    uint64_t lost_attempts; // That loss records count, but for the pruned.
    flaw_list flaws;        // One for a line at most, and the first MAX_FLAWS.
    uint64_t flaw_count;
    flaw_list notes; // Tears and other losses of the whole host's, for which a signed record accounts.

    strings texts; // What the flaws and notes point to.
    struct intern ids;
    VECTOR(struct tracked_chain) chains;
    uint64_t first_sequence;
    uint64_t sequence; // The highest so far.
    cJSON *segment;    // The last header. With one, every sequence number has to be accounted for.
    uint64_t records_in_segment;
    bool is_line_flawed;
    uint64_t unreadable; // Lines just before whose numbers cannot be read or believed.
    uint64_t last_break; // The number of the record after the latest gap or unreadable line.
    bool names_other_key, has_good_signature;
};

#define AUTO_VERIFIER CLEANUP(verifier_free)

// `text` ends in NUL, with no line break. A last line that had none `is_unfinished`.
void verifier_take(struct verifier *verifier, const char *text, size_t length, bool is_unfinished);
// `head` is the text of the head file if the lines were a whole directory's, and otherwise NULL.
void verifier_finish(struct verifier *verifier, const char *head);
void verifier_free(struct verifier *verifier);
