// Closed segments: compressing them, and keeping them within the disk budget.
#pragma once

#include "log/segments.h"

struct log_limits {
    uint64_t budget;  // For the whole directory.
    uint64_t share;   // When room is short, a sandbox that holds more gives way first.
    uint64_t segment; // Before compression.
};

// budget.c: does both, for the segments before `live_from`. It is slow, and may run beside the writer.
int archive_maintain(const char *directory, uint64_t live_from, const struct log_limits *limits,
                     const struct signing_key *key);

struct removal {
    strings pruned;    // These keep their own records and alerts; a signed loss record replaces the rest.
    strings dropped;   // Nothing of these is kept.
    uint64_t absorbed; // If set, where the next segment starts, which is to become part of this one.
};

// archive.c: replaces a segment with its compressed form, less what is removed.
// In its header, "sandboxes" has each one's "owner", the "bytes" that pruning would free, how many of
// those are "stored" uncompressed, whether it "ended", and its "name" if it started here.
int archive_rewrite(const char *directory, struct segment segment, const struct removal *removal,
                    const struct signing_key *key);
