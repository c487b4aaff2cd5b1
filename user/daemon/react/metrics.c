#include "daemon/react/metrics.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/locations.h"
#include "daemon/record/notes.h"
#include "daemon/record/ring.h"
#include "daemon/state/registry.h"
#include "event/vocabulary.h"

// Every label's values are fixed here: nothing that a sandbox chooses can add a series.
static const enum note loss_causes[] = {NOTE_OVERFLOW, NOTE_RESTART};
static const enum note sandbox_ops[] = {NOTE_START, NOTE_END, NOTE_RELOAD, NOTE_GRANT, NOTE_FREEZE};

enum counter {
    DENIED, // This and the next are followed by one for each class.
    AUDITED = DENIED + PK_CLASS_COUNT,
    ALLOWED = AUDITED + PK_CLASS_COUNT,
    FAULTS,
    QUIET,
    LOST_DENIED, // By cause, as is the next.
    LOST_ALLOWED = LOST_DENIED + ARRAY_LENGTH(loss_causes),
    SANDBOX_OPS = LOST_ALLOWED + ARRAY_LENGTH(loss_causes),
    COUNTER_COUNT = SANDBOX_OPS + ARRAY_LENGTH(sandbox_ops),
};

struct account {
    uid_t owner;
    uint64_t waiting[COUNTER_COUNT], written[COUNTER_COUNT];
};

static VECTOR(struct account) accounts;

static uint64_t *waiting_for(uid_t owner)
{
    for (size_t index = 0; index < accounts.count; index++)
        if (accounts.items[index].owner == owner)
            return accounts.items[index].waiting;
    vector_push(&accounts, {owner});
    return accounts.items[accounts.count - 1].waiting;
}

static enum counter counter_of(const struct action *action)
{
    const struct pk_event *head = &action->head;
    if (head->class == PK_ALLOWED)
        return ALLOWED;
    if (head->class == PK_FAULT_INJECTED)
        return FAULTS;
    // A user compiles their own rules, and could call a tripwire quiet.
    if (head->flags & PK_EVENT_QUIET && head->class != PK_TRIPWIRE)
        return QUIET;
    return (pk_is_denial(head) ? DENIED : AUDITED) +
           (action->exhaustion.rule ? PK_RETRY_EXHAUSTED : head->class);
}

// Prometheus rules page on these counts, so root's probes stay out.
static void on_action(struct sandbox *sandbox, const struct action *action, uint64_t count)
{
    if ((!sandbox || !sandbox->saved.is_silent) && action->head.op != OP_TOOL_RESULT &&
        action->head.class < PK_CLASS_COUNT)
        waiting_for(sandbox ? sandbox->saved.owner : 0)[counter_of(action)] += count;
}

static void on_note(uid_t owner, enum note note, struct attempts lost)
{
    uint64_t *counters = waiting_for(owner);
    for (size_t op = 0; op < ARRAY_LENGTH(sandbox_ops); op++)
        counters[SANDBOX_OPS + op] += note == sandbox_ops[op];
    for (size_t cause = 0; cause < ARRAY_LENGTH(loss_causes); cause++) {
        if (note != loss_causes[cause])
            continue;
        counters[LOST_DENIED + cause] += lost.denials;
        counters[LOST_ALLOWED + cause] += lost.allowed;
    }
}

static void on_write(bool written)
{
    vector_each(account, &accounts) {
        for (size_t index = 0; written && index < COUNTER_COUNT; index++)
            account->written[index] += account->waiting[index];
        memset(account->waiting, 0, sizeof account->waiting);
    }
}

const struct observer metrics_observer = {.on_action = on_action, .on_note = on_note, .on_write = on_write};

void metrics_describe_losses(cJSON *status)
{
    uint64_t denials = 0, allowed = 0;
    vector_each(account, &accounts)
        for (size_t cause = 0; cause < ARRAY_LENGTH(loss_causes); cause++) {
            denials += account->written[LOST_DENIED + cause];
            allowed += account->written[LOST_ALLOWED + cause];
        }
    json_set_count(status, "lostDenials", (long long)denials);
    json_set_count(status, "lostAllowed", (long long)allowed);
    json_set_string(status, "problem", journal_check() < 0 ? "its log cannot be written" : NULL);
}

static void describe(struct buffer *text, const char *name, const char *type, const char *help)
{
    buffer_format(text, "# HELP picket_%s %s\n# TYPE picket_%s %s\n", name, help, name, type);
}

static void add_gauge(struct buffer *text, const char *name, const char *help, uint64_t value)
{
    describe(text, name, "gauge", help);
    buffer_format(text, "picket_%s %" PRIu64 "\n", name, value);
}

static void add_counters(struct buffer *text, const struct peer *peer)
{
    uint64_t sums[COUNTER_COUNT] = {0};
    vector_each(account, &accounts)
        for (size_t index = 0; index < COUNTER_COUNT; index++)
            sums[index] += peer->uid == 0 || peer->uid == account->owner ? account->written[index] : 0;

    describe(text, "verdicts_total", "counter",
             "Recorded attempts, but for quiet refusals and lost records.");
    buffer_format(text, "picket_verdicts_total{verdict=\"allow\"} %" PRIu64 "\n", sums[ALLOWED]);
    buffer_format(text, "picket_verdicts_total{verdict=\"fault\",class=\"%s\"} %" PRIu64 "\n",
                  class_name(PK_FAULT_INJECTED), sums[FAULTS]);
    for (int audits = 0; audits < 2; audits++)
        for (unsigned each = PK_ALLOWED + 1; each < PK_CLASS_COUNT; each++)
            if (each != PK_FAULT_INJECTED && each != PK_LIMIT_REACHED)
                buffer_format(text, "picket_verdicts_total{verdict=\"%s\",class=\"%s\"} %" PRIu64 "\n",
                              audits ? "audit" : "deny", class_name(each),
                              sums[(audits ? AUDITED : DENIED) + each]);
    describe(text, "quiet_refusals_total", "counter", "Refusals that a profile expects.");
    buffer_format(text, "picket_quiet_refusals_total %" PRIu64 "\n", sums[QUIET]);
    describe(text, "lost_total", "counter", "Attempts that were judged and counted, but have no record.");
    for (int allows = 0; allows < 2; allows++)
        for (size_t cause = 0; cause < ARRAY_LENGTH(loss_causes); cause++)
            buffer_format(text, "picket_lost_total{verdict=\"%s\",cause=\"%s\"} %" PRIu64 "\n",
                          allows ? "allow" : "deny", note_op(loss_causes[cause]),
                          sums[(allows ? LOST_ALLOWED : LOST_DENIED) + cause]);
    describe(text, "sandbox_changes_total", "counter",
             "Sandboxes started, ended, reloaded, granted more or frozen.");
    for (size_t op = 0; op < ARRAY_LENGTH(sandbox_ops); op++)
        buffer_format(text, "picket_sandbox_changes_total{op=\"%s\"} %" PRIu64 "\n", note_op(sandbox_ops[op]),
                      sums[SANDBOX_OPS + op]);
}

static void add_sandboxes(struct buffer *text, const struct peer *peer)
{
    unsigned live[2] = {0};
    uint64_t highest = 0;
    each_sandbox(sandbox) {
        if (!registry_is_visible(sandbox, peer))
            continue;
        live[sandbox->saved.audits]++;
        highest = MAX(highest, sandbox->saved.generation);
    }
    describe(text, "sandboxes", "gauge", "Live sandboxes.");
    buffer_format(text, "picket_sandboxes{mode=\"enforce\"} %u\npicket_sandboxes{mode=\"audit\"} %u\n",
                  live[0], live[1]);
    add_gauge(text, "sandboxes_limit", "How many sandboxes the host can hold.", PK_MAX_SANDBOXES);
    add_gauge(text, "policy_generation",
              "The highest among live sandboxes. Each starts at 1, and a reload or a grant adds 1.", highest);
}

void metrics_print(struct buffer *text, const struct peer *peer, bool is_enforcing)
{
    describe(text, "build_info", "gauge", "The daemon's version.");
    buffer_add_string(text, "picket_build_info{version=\"" PICKET_VERSION "\"} 1\n");
    add_gauge(text, "enforcing", "Whether the kernel has just refused a canary.", is_enforcing);
    add_gauge(text, "log_failing", "Whether the log's disk is full, or the last write to it failed.",
              journal_check() < 0);
    add_counters(text, peer);
    add_sandboxes(text, peer);
    add_gauge(text, "ring_used_bytes", "Events that wait in the ring buffer.", ring_used_bytes());
    add_gauge(text, "ring_peak_bytes", "The most that waited there in the last minute.", ring_peak_bytes());
    add_gauge(text, "ring_size_bytes", "The ring buffer's size.", PK_RING_BYTES);
}
