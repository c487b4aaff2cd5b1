// Everything that goes into the log, and the count that keeps it honest: a denial is either in a
// record's count, or still in the kernel, or will be reported in a loss record.
#pragma once

#include "daemon/state/daemon.h"
#include "event/record.h"

int journal_start(void);
// Moves all that is in the ring now into the log.
void journal_drain(void);
// Logs the repeats and losses that the kernel has counted.
void journal_harvest(struct sandbox *sandbox);
// Also gives up on repeats whose first event this daemon never saw. At the end, `is_final` also
// reports whatever else is missing.
void journal_settle(struct sandbox *sandbox, bool is_final);
// Before any action of an adopted sandbox is logged: reports what the last daemon took and never wrote.
void journal_recover(struct sandbox *sandbox);
void journal_flush(void);

// A record that the daemon makes. Takes `members` over; they follow "type" and "op".
void journal_note(const char *id, uid_t owner, const char *type, const char *op, cJSON *members);
// The same, and writes it at once: for what protects, and so goes ahead whether or not it can be logged.
void journal_announce(const struct sandbox *sandbox, const char *type, const char *op, cJSON *members);
// The same for what lets a sandbox do more. If this fails, the record is dropped, and that must not happen.
int journal_commit(const struct sandbox *sandbox, const char *type, const char *op, cJSON *members);
// Also saves the sandbox's record, so that the next daemon finds both or neither.
int journal_commit_change(struct sandbox *sandbox, const char *type, const char *op, cJSON *members);
// Before anything is logged for that sandbox: settles a journal_commit_change that a crash cut short.
void journal_resolve_change(const char *id);
// Fails, with the fix, while records are being lost.
int journal_check(void);
// For a sandbox that is gone, and whose last records found no room in the log.
void journal_loss(const char *id, uid_t owner, uint64_t denials, uint64_t allowed);
// A denial that the kernel never sees: of a look-up, or of a request from inside.
void journal_refusal(struct sandbox *sandbox, const struct decoded_event *event);
// What an agent says of a tool call. `members` start with "type".
void journal_claim(struct sandbox *sandbox, const char *members, bool is_denial);
