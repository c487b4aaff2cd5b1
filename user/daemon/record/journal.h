// The way into the log, and the count that keeps it honest: a denial is either in a record's count, or still
// in the kernel, or will be reported in a loss record.
#pragma once

#include "daemon/state/daemon.h"
#include "event/record.h"

#define FIX_FOR_LOG "make room on that disk, or repair it"

// The records that are no action's.
enum note {
    NOTE_START,
    NOTE_ADOPT,
    NOTE_END,
    NOTE_RELOAD,
    NOTE_GRANT,
    NOTE_GRANT_END,
    NOTE_FREEZE,
    NOTE_KILL,
    NOTE_THAW,
    NOTE_DETACH,
    NOTE_EXPIRE,
    NOTE_LIMIT,
    NOTE_CEILING,
    NOTE_REQUEST,
    NOTE_APPROVE,
    NOTE_REJECT,
    NOTE_ACCEPT,
    NOTE_REFUSE,
    NOTE_OVERFLOW, // This and the next are losses.
    NOTE_RESTART,
    NOTE_COUNT,
};

struct attempts {
    uint64_t denials, allowed;
};

// Whatever reacts to records. Any of its functions may be NULL, and none may read the ring.
struct observer {
    // May add to an action that is about to be logged, for `count` attempts. It is not called for what the
    // rules simply allow.
    void (*annotate)(struct sandbox *sandbox, struct action *action, uint64_t count);
    // The next two follow a record's being added. `sandbox` is NULL if it has ended. `count` is 0 for an
    // action whose only attempt has passed a retry cap, and is observed apart.
    void (*on_action)(struct sandbox *sandbox, const struct action *action, uint64_t count);
    void (*on_note)(uid_t owner, enum note note, struct attempts lost);
    // All that were added have been written, or dropped.
    void (*on_write)(bool written);
};

void journal_tell_note(uid_t owner, enum note note, struct attempts lost);

// Adds `count` attempts at an action. Returns the length of the record's members.
size_t journal_add(struct sandbox *sandbox, struct action *action, uint64_t count);
// The same, and first sets its time to now.
size_t journal_add_now(struct sandbox *sandbox, struct action *action, uint64_t count);
// For an action of a sandbox that has ended.
void journal_add_orphan(const struct action *action);
// Counts attempts that a record which waits to be written accounts for.
void journal_count_waiting(struct sandbox *sandbox, struct attempts attempts);
// Tells the next daemon of the denials that wait. Call it only once the kernel has let go of them.
void journal_mark_taken(const struct sandbox *sandbox);

void journal_flush(void);
// Writes one record now, or fails and drops it. Flush first.
int journal_commit(struct log_entry entry, enum note note);
// Fails, with the fix, while records are being lost.
int journal_check(void);
