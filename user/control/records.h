// Reading the host's log through the daemon, which shows callers only what is theirs.
#pragma once

#include "event/reader.h"

struct log_place {
    char *sandbox;             // An id, or NULL for every sandbox.
    long long after;           // A sequence number.
    const char *starts_called; // If set, only start records that may have this id or name.
    bool skips_bulk;           // Start records and allowed reads, which are most of a log.
    bool own_changes;          // Only losses, and the files that the calling process made, wrote or removed.
};

#define AUTO_PLACE CLEANUP(log_place_free)

// The start of the records of a sandbox, live or ended, by id or name. Of ended ones that share a
// name, the latest. With NULL, of all.
int records_find(const char *name, struct log_place *place);
// The same for a live one only. NULL is the caller's own, from inside it.
int records_find_live(const char *name, struct log_place *place);
// Visits what has been logged since `place`, and moves it on. With `fresh`, the daemon first
// collects all that the kernel still holds.
int records_visit(struct log_place *place, bool fresh, struct log_visitor *visitor);
void log_place_free(struct log_place *place);
