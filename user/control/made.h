// Tells from a sandbox's records which files with secret-looking names it made, and enters them in the
// ledger.
#pragma once

#include "base/intern.h"
#include "policy/plan.h"
#include "shared/state.h"

struct made_file {
    // When the sandbox last did so, as far as that is on record. Only a path's first write is.
    long long written_us, removed_us;
    char *inode; // Set if the end record names it.
    long long born_by_us;
};

struct made {
    struct intern paths;
    VECTOR(struct made_file) files; // By path.
    long long ended_us;             // Of what is known. Until it is set, no file counts as made.
    struct pk_shared_files shared;
};

#define AUTO_MADE CLEANUP(made_free)

// `made` is a struct made.
void made_note(const cJSON *record, const char *line, void *made);
// For a sandbox that is still running, what the daemon says of it takes the place of the end record.
void made_note_end(struct made *made, const cJSON *record);
// A failure only leaves those files blocked, so none is reported.
void made_save(const struct made *made, struct plan *plan);
void made_free(struct made *made);
