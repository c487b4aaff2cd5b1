#include "daemon/record/harvest.h"

#include <sys/param.h>

#include "base/text.h"
#include "daemon/record/notes.h"
#include "daemon/record/verdicts.h"

static uint64_t take(__u64 *counter)
{
    return *counter ? __atomic_exchange_n(counter, 0, __ATOMIC_SEQ_CST) : 0;
}

static void add_loss(struct sandbox *sandbox, enum note cause, uint64_t denials, uint64_t allowed)
{
    if (!denials && !allowed)
        return;
    struct attempts lost = {denials, allowed};
    note_loss(sandbox->id, sandbox->saved.owner, cause, lost, sandbox->is_settled);
    journal_count_waiting(sandbox, lost);
    journal_mark_taken(sandbox);
}

static void harvest_repeats(struct sandbox *sandbox, struct action *first)
{
    __u64 *slot = &sandbox->shared->repeats[first->head.repeat_slot % PK_REPEAT_SLOTS];
    __u64 tag = __atomic_load_n(slot, __ATOMIC_SEQ_CST) & ~PK_REPEAT_COUNT_MASK;
    // Only the daemon empties a slot whose event was sent, so the tag cannot change in between.
    uint64_t count = tag == first->head.repeat_tag ? take(slot) & PK_REPEAT_COUNT_MASK : 0;
    if (!count)
        return;
    first->flags |= ACTION_REPEATED;
    journal_add_now(sandbox, first, count);
    journal_mark_taken(sandbox);
}

void harvest_counts(struct sandbox *sandbox)
{
    struct pk_sandbox *shared = sandbox->shared;
    for (const char *next = sandbox->repeats.bytes;
         next && next < sandbox->repeats.bytes + sandbox->repeats.length;) {
        struct action first;
        next = action_unpack(next, &first);
        harvest_repeats(sandbox, &first);
    }
    buffer_free(&sandbox->repeats);
    verdicts_add_repeats(sandbox);
    uint64_t denials = take(&shared->denials_lost);
    add_loss(sandbox, NOTE_OVERFLOW, denials, take(&shared->allowed_lost));
    take(&shared->tripwires_in_reserve);
    if (take(&shared->reserve_used))
        memset(shared->rules_in_reserve, 0, sizeof shared->rules_in_reserve);
}

void harvest_settle(struct sandbox *sandbox, bool is_final)
{
    struct pk_sandbox *shared = sandbox->shared;
    harvest_counts(sandbox);
    if (is_final) {
        journal_flush();
        sandbox->is_settled = true;
        harvest_counts(sandbox);
    }
    struct attempts orphans = {0};
    for (size_t slot = 0; slot < PK_REPEAT_SLOTS; slot++) {
        uint64_t word = take(&shared->repeats[slot]);
        *(word & PK_REPEAT_DENIAL ? &orphans.denials : &orphans.allowed) += word & PK_REPEAT_COUNT_MASK;
    }
    add_loss(sandbox, NOTE_RESTART, orphans.denials, orphans.allowed);
    uint64_t accounted = shared->denials_written + sandbox->denials_waiting;
    if (is_final && shared->denials > accounted)
        add_loss(sandbox, NOTE_RESTART, shared->denials - accounted, 0);
}

static void count_attempts(const cJSON *record, const char *line, void *context)
{
    struct attempts *total = context;
    const char *verdict = json_string(record, "verdict", NULL);
    uint64_t count = (uint64_t)json_count(record, "count", 0);
    if (record_is(record, "loss", NULL)) {
        total->denials += count;
        total->allowed += (uint64_t)json_count(record, "allowed", 0);
    } else if (verdict) {
        *(text_equal(verdict, "deny") ? &total->denials : &total->allowed) += count;
    }
}

void harvest_recover(struct sandbox *sandbox)
{
    struct pk_sandbox *shared = sandbox->shared;
    struct attempts logged = {0};
    if (shared->write_start) {
        notes_visit_since(sandbox->id, shared->write_start - 1,
                          (struct log_visitor){count_attempts, &logged});
        shared->denials_written = shared->written_earlier + logged.denials;
    }
    __atomic_store_n(&shared->write_start, 0, __ATOMIC_SEQ_CST);
    shared->allowed_in_hand -= MIN(shared->allowed_in_hand, logged.allowed);
    add_loss(sandbox, NOTE_RESTART,
             shared->denials_taken - MIN(shared->denials_taken, shared->denials_written),
             shared->allowed_in_hand);
}
