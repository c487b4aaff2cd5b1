#include "daemon/record/journal.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/locations.h"
#include "base/text.h"
#include "daemon/record/upkeep.h"
#include "daemon/state/registry.h"
#include "event/vocabulary.h"

#define TELL(function, ...)                                                                                  \
    for (const struct observer *const *told = picketd.observers; *told; told++)                              \
        if ((*told)->function)                                                                               \
    (*told)->function(__VA_ARGS__)

// Of the sandboxes that have counts waiting for the next write.
static VECTOR(size_t) waiting_slots;

void journal_tell_note(uid_t owner, enum note note, struct attempts lost)
{
    TELL(on_note, owner, note, lost);
}

void journal_count_waiting(struct sandbox *sandbox, struct attempts attempts)
{
    if (!sandbox->denials_waiting && !sandbox->allowed_waiting)
        vector_push(&waiting_slots, (size_t)(sandbox->shared - picketd.kernel.slots));
    sandbox->denials_waiting += attempts.denials;
    sandbox->allowed_waiting += attempts.allowed;
    sandbox->shared->allowed_in_hand = sandbox->allowed_waiting;
}

void journal_mark_taken(const struct sandbox *sandbox)
{
    sandbox->shared->denials_taken = sandbox->shared->denials_written + sandbox->denials_waiting;
}

// Every action leaves the daemon here. Returns the length of its members, or 0 if it joined a batch.
static size_t write_action(const char *id, uid_t owner, const struct action *action, uint64_t count)
{
    if (count == 1 && log_writer_add_read(&picketd.log, id, action))
        return 0;
    static struct buffer members;
    members.length = 0;
    record_add_action(&members, action);
    log_writer_add(&picketd.log, (struct log_entry){action_wall_ns(action), id, owner, members.bytes, count});
    return members.length;
}

static void annotate(struct sandbox *sandbox, struct action *action, uint64_t count)
{
    // So that no remedy proposes an allow entry, which such a dry run would ignore.
    AUTO_FREE char *rule =
        sandbox->saved.has_only_mocks && action_is_denial(action) ? action_rule(action) : NULL;
    if (rule && text_equal(rule, builtin_rule_name(PK_RULE_EGRESS)))
        action->flags |= ACTION_MOCKS_ONLY;
    action->exhaustion.rule = NULL;
    TELL(annotate, sandbox, action, count);
}

// The attempt that passes a retry cap is logged apart, so the counts still add up.
__attribute__((cold, noinline)) static size_t add_exhausted(struct sandbox *sandbox,
                                                            const struct action *action, uint64_t count)
{
    struct action earlier = *action, last = *action;
    earlier.exhaustion = (struct exhaustion){0};
    last.flags |= ACTION_REPEATED;
    if (count > 1)
        write_action(sandbox->id, sandbox->saved.owner, &earlier, count - 1);
    size_t length = write_action(sandbox->id, sandbox->saved.owner, &last, 1);
    TELL(on_action, sandbox, &last, 1);
    TELL(on_action, sandbox, &earlier, count - 1);
    return length;
}

size_t journal_add(struct sandbox *sandbox, struct action *action, uint64_t count)
{
    if (action->head.class != PK_ALLOWED || action->head.flags & PK_EVENT_APPROVED)
        annotate(sandbox, action, count);
    journal_count_waiting(sandbox, action_is_denial(action) ? (struct attempts){.denials = count}
                                                            : (struct attempts){.allowed = count});
    if (action->exhaustion.rule)
        return add_exhausted(sandbox, action, count);
    size_t length = write_action(sandbox->id, sandbox->saved.owner, action, count);
    TELL(on_action, sandbox, action, count);
    return length;
}

size_t journal_add_now(struct sandbox *sandbox, struct action *action, uint64_t count)
{
    action->boot_ns = clock_to_wall(0);
    action->head.time_ns = clock_since_boot();
    return journal_add(sandbox, action, count);
}

void journal_add_orphan(const struct action *action)
{
    char id[ID_LENGTH + 1];
    registry_spell_id(action->head.sandbox_serial, id);
    write_action(id, 0, action, 1);
    TELL(on_action, NULL, action, 1);
}

static void begin_write(const struct sandbox *sandbox)
{
    struct pk_sandbox *shared = sandbox->shared;
    journal_mark_taken(sandbox);
    shared->written_earlier = shared->denials_written;
    __atomic_store_n(&shared->write_start, picketd.log.written_sequence + 1, __ATOMIC_SEQ_CST);
}

static void end_write(struct sandbox *sandbox, bool written)
{
    struct pk_sandbox *shared = sandbox->shared;
    if (written) {
        shared->denials_written += sandbox->denials_waiting;
    } else {
        __atomic_store_n(&shared->denials_taken, shared->denials_written, __ATOMIC_SEQ_CST);
        __atomic_fetch_add(&shared->denials_lost, sandbox->denials_waiting, __ATOMIC_SEQ_CST);
        __atomic_fetch_add(&shared->allowed_lost, sandbox->allowed_waiting, __ATOMIC_SEQ_CST);
    }
    __atomic_store_n(&shared->allowed_in_hand, 0, __ATOMIC_SEQ_CST);
    __atomic_store_n(&shared->write_start, 0, __ATOMIC_SEQ_CST);
    sandbox->denials_waiting = sandbox->allowed_waiting = 0;
}

static bool is_all_counted(void)
{
    each_sandbox(sandbox)
        if (!sandbox->is_settled && (sandbox->shared->denials_lost || sandbox->shared->allowed_lost))
            return false;
    return !log_writer_has_waiting(&picketd.log);
}

static void write_waiting(void)
{
    static bool is_failing;
    vector_each(slot, &waiting_slots)
        if (picketd.sandboxes[*slot])
            begin_write(picketd.sandboxes[*slot]);
    bool written = log_writer_flush(&picketd.log) == 0;
    if (!written && !is_failing)
        say("the log is not being written (%s); enforcement goes on, and the loss is counted",
            error_message());
    is_failing = !written;
    TELL(on_write, written);
    vector_each(slot, &waiting_slots)
        if (picketd.sandboxes[*slot])
            end_write(picketd.sandboxes[*slot], written);
    waiting_slots.count = 0;
    if (written)
        upkeep_rotate_if_full();
}

void journal_flush(void)
{
    if (log_writer_has_waiting(&picketd.log))
        write_waiting();
    if (picketd.log.is_incomplete && is_all_counted())
        log_writer_mark_incomplete(&picketd.log, false);
}

int journal_check(void)
{
    if (log_writer_check(&picketd.log) == 0)
        return 0;
    return fail(EIO, "the log is losing records (" LOG_DIRECTORY ": %s). Fix: " FIX_FOR_LOG, error_message());
}

int journal_commit(struct log_entry entry, enum note note)
{
    TRY(log_writer_commit(&picketd.log, entry));
    journal_tell_note(entry.owner, note, (struct attempts){0});
    TELL(on_write, true);
    upkeep_rotate_if_full();
    return 0;
}
