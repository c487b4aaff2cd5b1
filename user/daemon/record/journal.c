#include "daemon/record/journal.h"

#include <bpf/libbpf.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "daemon/react/alerts.h"
#include "daemon/react/approvals.h"
#include "daemon/react/holds.h"
#include "daemon/react/metrics.h"
#include "daemon/react/response.h"
#include "daemon/react/watch.h"
#include "daemon/record/upkeep.h"
#include "daemon/state/registry.h"
#include "event/reader.h"
#include "event/redact.h"
#include "log/pages.h"

// How much of the ring is read before requests get a turn.
#define BATCH_BYTES (256 << 10)

// A stream of events is read in batches this far apart, since a write for each would cost more than the
// event.
#define REST_US 5000
#define STREAM_BYTES (8 << 10)
#define NICENESS (-10)
#define FIX_FOR_LOG "make room on that disk, or repair it"

struct attempts {
    uint64_t denials, allowed;
};

static struct ring_buffer *ring;
static struct event *ring_readable, *rest_over;
static size_t batch_bytes;
static bool batch_has_denial;
// Of the sandboxes that have counts waiting for the next write.
static VECTOR(size_t) waiting_slots;

static uint64_t take(__u64 *counter)
{
    return *counter ? __atomic_exchange_n(counter, 0, __ATOMIC_SEQ_CST) : 0;
}

static void count_waiting(struct sandbox *sandbox, uint64_t denials, uint64_t allowed)
{
    if (!sandbox->denials_waiting && !sandbox->allowed_waiting)
        vector_push(&waiting_slots, (size_t)(sandbox->shared - picketd.kernel.slots));
    sandbox->denials_waiting += denials;
    sandbox->allowed_waiting += allowed;
    sandbox->shared->allowed_in_hand = sandbox->allowed_waiting;
}

static void write_entry(struct log_entry entry)
{
    log_writer_add(&picketd.log, entry);
    metrics_count(entry.owner, entry.members, entry.count);
}

// Prometheus rules page on these counts.
static void write_verdict(const struct sandbox *sandbox, struct log_entry entry)
{
    if (sandbox->is_silent)
        log_writer_add(&picketd.log, entry);
    else
        write_entry(entry);
}

// So that no remedy proposes an allow entry, which such a dry run would ignore.
static bool is_refused_by_dry_run(const struct sandbox *sandbox, const char *members)
{
    const cJSON *context = json_member(sandbox->record, "context");
    return strstr(members, ",\"rule\":\"network.egress\"") && json_is_true(context, "dryRun") &&
           !json_is_true(context, "liveNetwork");
}

// The attempt that passes a retry cap is logged apart, so the counts still add up.
static void add(struct sandbox *sandbox, uint64_t wall_ns, const char *members, uint64_t count,
                bool is_denial)
{
    AUTO_FREE char *marked = is_denial && is_refused_by_dry_run(sandbox, members)
                                 ? format_string("%s,\"mocksOnly\":true", members)
                                 : NULL;
    struct log_entry entry = {wall_ns, sandbox->id, sandbox->owner, marked ? marked : members, count};
    AUTO_FREE char *exhausted = is_denial ? watch_retries(sandbox, members, count) : NULL;
    if ((entry.count -= exhausted != NULL))
        write_verdict(sandbox, entry);
    if (exhausted) {
        write_verdict(sandbox, (struct log_entry){wall_ns, sandbox->id, sandbox->owner, exhausted, 1});
        alerts_raise(sandbox, "retries", wall_ns, exhausted);
    }
    count_waiting(sandbox, is_denial ? count : 0, is_denial ? 0 : count);
}

// Only for what the kernel has let go of: an event stays in the ring until take_event returns.
static void note_taken(const struct sandbox *sandbox)
{
    sandbox->shared->denials_taken = sandbox->shared->denials_written + sandbox->denials_waiting;
}

static void begin_write(const struct sandbox *sandbox)
{
    struct pk_sandbox *shared = sandbox->shared;
    note_taken(sandbox);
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
    return !picketd.log.waiting.length;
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
    metrics_settle(written);
    vector_each(slot, &waiting_slots)
        if (picketd.sandboxes[*slot])
            end_write(picketd.sandboxes[*slot], written);
    waiting_slots.count = 0;
    if (written)
        upkeep_rotate_if_full();
}

void journal_flush(void)
{
    if (picketd.log.waiting.length)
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

// Takes `members` over, and returns a string to free.
static char *spell(const char *type, const char *op, cJSON *members)
{
    redact_record(members);
    AUTO_FREE char *rest = record_print_members(members);
    cJSON_Delete(members);
    return format_string("\"type\":\"%s\",\"op\":\"%s\"%s%s", type, op, *rest ? "," : "", rest);
}

void journal_note(const char *id, uid_t owner, const char *type, const char *op, cJSON *members)
{
    AUTO_FREE char *all = spell(type, op, members);
    write_entry((struct log_entry){clock_to_wall(clock_since_boot()), id, owner, all, 1,
                                   .retry_on_write_error = !text_equal(op, "request")});
}

void journal_announce(const struct sandbox *sandbox, const char *type, const char *op, cJSON *members)
{
    journal_note(sandbox->id, sandbox->owner, type, op, members);
    journal_flush();
}

// Nothing but what is insisted on may be waiting.
static int commit(const struct sandbox *sandbox, const char *op, const char *members)
{
    struct log_entry entry = {clock_to_wall(clock_since_boot()), sandbox->id, sandbox->owner, members, 1};
    if (log_writer_commit(&picketd.log, entry) < 0)
        return fail(EIO,
                    "the %s cannot be logged, so it is refused (" LOG_DIRECTORY ": %s). Fix: " FIX_FOR_LOG,
                    text_equal(op, "approve") ? "approval" : op, error_message());
    metrics_count(entry.owner, members, 1);
    metrics_settle(true);
    upkeep_rotate_if_full();
    return 0;
}

int journal_commit(const struct sandbox *sandbox, const char *type, const char *op, cJSON *members)
{
    AUTO_FREE char *all = spell(type, op, members);
    journal_flush();
    return commit(sandbox, op, all);
}

// The log decides: the staged record names the line that makes it valid.
int journal_commit_change(struct sandbox *sandbox, const char *type, const char *op, cJSON *members)
{
    AUTO_FREE char *all = spell(type, op, members);
    journal_flush();
    TRY(registry_stage(sandbox, picketd.log.sequence + 1));
    int result = commit(sandbox, op, all);
    registry_resolve_staged(sandbox->id, result == 0);
    return result;
}

static void visit_since(const char *id, uint64_t after, struct log_visitor visitor)
{
    AUTO_BUFFER struct buffer lines = {0};
    while (log_read_page(&picketd.log, &after, &(struct log_filter){.sandbox = id}, &lines) > 0)
        continue;
    log_visit_lines(lines.bytes, lines.length, &visitor);
}

static void strike_off(const cJSON *record, const char *line, void *awaited)
{
    if ((uint64_t)json_count(record, "seq", 0) == *(uint64_t *)awaited)
        *(uint64_t *)awaited = 0;
}

void journal_resolve_change(const char *id)
{
    uint64_t sequence = registry_staged_sequence(id), awaited = sequence;
    if (sequence)
        visit_since(id, sequence - 1, (struct log_visitor){strike_off, &awaited});
    registry_resolve_staged(id, sequence && !awaited);
}

static void write_loss(struct log_entry entry, const char *op, uint64_t allowed)
{
    AUTO_FREE char *members =
        format_string("\"type\":\"loss\",\"op\":\"%s\",\"allowed\":%" PRIu64, op, allowed);
    entry.wall_ns = clock_to_wall(clock_since_boot());
    entry.members = members;
    write_entry(entry);
}

void journal_loss(const char *id, uid_t owner, uint64_t denials, uint64_t allowed)
{
    if (denials || allowed)
        write_loss(
            (struct log_entry){.sandbox = id, .owner = owner, .count = denials, .retry_on_write_error = true},
            "overflow", allowed);
}

static void add_loss(struct sandbox *sandbox, const char *op, uint64_t denials, uint64_t allowed)
{
    if (!denials && !allowed)
        return;
    // If it cannot be written, a live sandbox's counters take it back. An ended one will have none.
    write_loss((struct log_entry){.sandbox = sandbox->id,
                                  .owner = sandbox->owner,
                                  .count = denials,
                                  .retry_on_write_error = sandbox->is_settled},
               op, allowed);
    count_waiting(sandbox, denials, allowed);
    note_taken(sandbox);
}

static int take_event(void *context, void *bytes, size_t size)
{
    struct decoded_event event;
    if (!event_decode(bytes, size, &event))
        return 0;
    const struct pk_event *head = &event.head;
    struct sandbox *sandbox =
        head->sandbox_slot < PK_MAX_SANDBOXES ? picketd.sandboxes[head->sandbox_slot] : NULL;
    AUTO_BUFFER struct buffer members = {0};
    record_add_event(&members, &event);

    if (sandbox && sandbox->shared->serial == head->sandbox_serial) {
        note_taken(sandbox);
        __atomic_fetch_sub(&sandbox->shared->queued_bytes, (__s64)size, __ATOMIC_SEQ_CST);
        if (head->flags & PK_EVENT_HELD) {
            holds_observe(&event);
            return 0;
        }
        cJSON *filed = approvals_observe(sandbox, &event, &members);
        uint64_t wall_ns = clock_to_wall(head->time_ns);
        add(sandbox, wall_ns, members.bytes, 1, pk_is_denial(head));
        if (filed) {
            journal_note(sandbox->id, sandbox->owner, "approval", "request", filed);
            alerts_raise(sandbox, "approval", wall_ns, members.bytes);
        }
        watch_action(sandbox, wall_ns, members.bytes, head->response);
        if (head->flags & PK_EVENT_MERGING)
            vector_push(&sandbox->repeats, {head->repeat_slot % PK_REPEAT_SLOTS, pk_is_denial(head),
                                            head->repeat_tag, buffer_take(&members)});
    } else if (!(head->flags & PK_EVENT_HELD)) {
        // A hook that was still running when its sandbox was detached.
        char id[ID_LENGTH + 1];
        registry_spell_id(head->sandbox_serial, id);
        write_entry((struct log_entry){clock_to_wall(head->time_ns), id, 0, members.bytes, 1});
    }
    batch_bytes += size;
    batch_has_denial |= pk_is_denial(head);
    return batch_bytes < BATCH_BYTES ? 0 : -EAGAIN;
}

// Returns whether the ring may hold more.
static bool read_batch(void)
{
    batch_bytes = 0;
    batch_has_denial = false;
    metrics_sample_ring();
    ring_buffer__consume(ring);
    journal_flush();
    return batch_bytes >= BATCH_BYTES;
}

void journal_drain(void)
{
    for (size_t read = 0; read <= PK_RING_BYTES && read_batch(); read += BATCH_BYTES)
        continue;
}

static void harvest_repeat(struct sandbox *sandbox, const struct repeat *repeat)
{
    __u64 *slot = &sandbox->shared->repeats[repeat->slot];
    __u64 seen = __atomic_load_n(slot, __ATOMIC_SEQ_CST);
    // Only the daemon empties a slot whose event was sent, so the tag cannot change in between.
    uint64_t count = (seen & ~PK_REPEAT_COUNT_MASK) == repeat->tag ? take(slot) & PK_REPEAT_COUNT_MASK : 0;
    if (!count)
        return;
    add(sandbox, clock_to_wall(clock_since_boot()), repeat->members, count, repeat->is_denial);
    note_taken(sandbox);
}

static void harvest_refusals(struct sandbox *sandbox)
{
    AUTO_FREE char *members = TAKE(sandbox->last_refusal);
    if (members && sandbox->refusal_repeats)
        add(sandbox, clock_to_wall(clock_since_boot()), members, sandbox->refusal_repeats, true);
    sandbox->refusal_repeats = 0;
}

void journal_refusal(struct sandbox *sandbox, const struct decoded_event *event)
{
    journal_drain();
    AUTO_BUFFER struct buffer members = {0};
    record_add_event(&members, event);
    bool is_denial = pk_is_denial(&event->head);
    __atomic_fetch_add(&sandbox->shared->denials, is_denial, __ATOMIC_SEQ_CST);
    if (event->head.response)
        response_begin(sandbox, event->head.response);
    if (sandbox->last_refusal && text_equal(sandbox->last_refusal, members.bytes)) {
        sandbox->refusal_repeats += is_denial;
        return;
    }
    harvest_refusals(sandbox);
    uint64_t wall_ns = clock_to_wall(clock_since_boot());
    add(sandbox, wall_ns, members.bytes, 1, is_denial);
    watch_action(sandbox, wall_ns, members.bytes, event->head.response);
    sandbox->last_refusal = buffer_take(&members);
    journal_flush();
}

void journal_claim(struct sandbox *sandbox, const char *members, bool is_denial)
{
    journal_drain();
    __atomic_fetch_add(&sandbox->shared->denials, is_denial, __ATOMIC_SEQ_CST);
    uint64_t wall_ns = clock_to_wall(clock_since_boot());
    add(sandbox, wall_ns, members, 1, is_denial);
    watch_action(sandbox, wall_ns, members, PK_RESPONSE_NONE);
}

void journal_harvest(struct sandbox *sandbox)
{
    struct pk_sandbox *shared = sandbox->shared;
    vector_each(repeat, &sandbox->repeats) {
        harvest_repeat(sandbox, repeat);
        free(repeat->members);
    }
    sandbox->repeats.count = 0;
    harvest_refusals(sandbox);
    uint64_t denials = take(&shared->denials_lost);
    add_loss(sandbox, "overflow", denials, take(&shared->allowed_lost));
    take(&shared->tripwires_in_reserve);
    if (take(&shared->reserve_used))
        memset(shared->rules_in_reserve, 0, sizeof shared->rules_in_reserve);
}

void journal_settle(struct sandbox *sandbox, bool is_final)
{
    struct pk_sandbox *shared = sandbox->shared;
    journal_harvest(sandbox);
    if (is_final) {
        journal_flush();
        sandbox->is_settled = true;
        journal_harvest(sandbox);
    }
    struct attempts orphans = {0};
    for (size_t slot = 0; slot < PK_REPEAT_SLOTS; slot++) {
        uint64_t word = take(&shared->repeats[slot]);
        *(word & PK_REPEAT_DENIAL ? &orphans.denials : &orphans.allowed) += word & PK_REPEAT_COUNT_MASK;
    }
    add_loss(sandbox, "restart", orphans.denials, orphans.allowed);
    uint64_t accounted = shared->denials_written + sandbox->denials_waiting;
    if (is_final && shared->denials > accounted)
        add_loss(sandbox, "restart", shared->denials - accounted, 0);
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

void journal_recover(struct sandbox *sandbox)
{
    struct pk_sandbox *shared = sandbox->shared;
    struct attempts logged = {0};
    if (shared->write_start) {
        visit_since(sandbox->id, shared->write_start - 1, (struct log_visitor){count_attempts, &logged});
        shared->denials_written = shared->written_earlier + logged.denials;
    }
    __atomic_store_n(&shared->write_start, 0, __ATOMIC_SEQ_CST);
    shared->allowed_in_hand -= MIN(shared->allowed_in_hand, logged.allowed);
    add_loss(sandbox, "restart", shared->denials_taken - MIN(shared->denials_taken, shared->denials_written),
             shared->allowed_in_hand);
}

static void on_readable(evutil_socket_t descriptor, short what, void *context)
{
    if (read_batch() || !(batch_has_denial || batch_bytes >= STREAM_BYTES))
        return;
    event_del(ring_readable);
    event_add(rest_over, &(struct timeval){.tv_usec = REST_US});
}

static void on_rest_over(evutil_socket_t descriptor, short what, void *context)
{
    event_add(ring_readable, NULL);
}

// Recording an action costs more than doing it, so on an equal share of a processor a busy sandbox would
// outrun the log. Where this is refused, what is lost is still counted. Children start at the usual priority.
static void take_priority(void)
{
    if (sched_getscheduler(0) == SCHED_OTHER &&
        sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){0}) == 0)
        setpriority(PRIO_PROCESS, 0, NICENESS);
    // The kernel may share the processor out among sessions first.
    AUTO_FREE char *niceness = format_string("%d", NICENESS);
    if (getsid(0) == getpid())
        file_write(AT_FDCWD, "/proc/self/autogroup", niceness);
}

int journal_start(void)
{
    TRY(metrics_start());
    ring = ring_buffer__new(picketd.kernel.maps[MAP_EVENTS], take_event, NULL, NULL);
    if (!ring)
        return fail_errno("cannot open the ring of events");
    take_priority();
    rest_over = must(evtimer_new(picketd.loop, on_rest_over, NULL));
    ring_readable = must(
        event_new(picketd.loop, picketd.kernel.maps[MAP_EVENTS], EV_READ | EV_PERSIST, on_readable, NULL));
    return event_add(ring_readable, NULL);
}
