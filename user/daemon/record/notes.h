// The records that the daemon makes of its own doings. Each function takes `members` over; they follow "type"
// and "op".
#pragma once

#include "daemon/record/journal.h"
#include "event/reader.h"

const char *note_op(enum note note);

void note_add(const char *id, uid_t owner, enum note note, cJSON *members);
// Writes it at once: for what protects, and so goes ahead whether or not it can be logged.
void note_announce(const struct sandbox *sandbox, enum note note, cJSON *members);
// The same for what lets a sandbox do more. If this fails, the record is dropped, and that must not happen.
int note_commit(const struct sandbox *sandbox, enum note note, cJSON *members);
// Also saves the sandbox's state, so that the next daemon finds both or neither.
int note_commit_change(struct sandbox *sandbox, enum note note, cJSON *members);
// Before anything is logged for that sandbox: settles a note_commit_change that a crash cut short.
void note_resolve_change(const char *id);
// Does nothing if nothing was lost. `is_last_chance` if no live sandbox's counters could take the loss back.
void note_loss(const char *id, uid_t owner, enum note cause, struct attempts lost, bool is_last_chance);

// Visits a sandbox's records from the one after this sequence number.
void notes_visit_since(const char *id, uint64_t after, struct log_visitor visitor);
