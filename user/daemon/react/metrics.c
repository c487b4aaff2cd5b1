#include "daemon/react/metrics.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/locations.h"
#include "base/text.h"
#include "daemon/record/journal.h"
#include "daemon/serve/requests.h"
#include "daemon/state/registry.h"
#include "event/vocabulary.h"

#define PEAK_SECONDS 60

// Every label's values are fixed here: nothing that a sandbox chooses can add a series.
static const char *const loss_causes[] = {"overflow", "restart"};
static const char *const sandbox_ops[] = {"start", "end", "reload", "grant", "freeze"};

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

static struct {
    const uint64_t *consumed, *produced; // The kernel's own positions.
    struct {
        uint64_t second, bytes;
    } peaks[PEAK_SECONDS];
} ring;

int metrics_start(void)
{
    size_t page = (size_t)getpagesize();
    ring.consumed = mmap(NULL, page, PROT_READ, MAP_SHARED, picketd.kernel.maps[MAP_EVENTS], 0);
    ring.produced = mmap(NULL, page, PROT_READ, MAP_SHARED, picketd.kernel.maps[MAP_EVENTS], (off_t)page);
    return ring.consumed == MAP_FAILED || ring.produced == MAP_FAILED
               ? fail_errno("cannot map the ring of events")
               : 0;
}

static uint64_t ring_fill(void)
{
    return __atomic_load_n(ring.produced, __ATOMIC_ACQUIRE) - *ring.consumed;
}

void metrics_sample_ring(void)
{
    uint64_t second = clock_since_boot() / NS_PER_SECOND, bytes = ring_fill();
    __auto_type peak = &ring.peaks[second % PEAK_SECONDS];
    peak->bytes = peak->second == second ? MAX(peak->bytes, bytes) : bytes;
    peak->second = second;
}

static uint64_t *waiting_for(uid_t owner)
{
    vector_each(account, &accounts)
        if (account->owner == owner)
            return account->waiting;
    vector_push(&accounts, {owner});
    return accounts.items[accounts.count - 1].waiting;
}

// What follows the first `key`, or "". A quote inside a string is escaped, so no name can pass for a key.
static const char *after(const char *members, const char *key)
{
    const char *found = strstr(members, key);
    return found ? found + strlen(key) : "";
}

static bool is_word(const char *value, const char *word)
{
    return text_starts_with(value, word) && value[strlen(word)] == '"';
}

static void count_verdict(uint64_t *counters, const char *verdict, uint64_t count)
{
    const char *name = is_word(verdict, "allow") ? NULL : after(verdict, ",\"class\":\"");
    if (!name) {
        counters[ALLOWED] += count;
    } else if (is_word(verdict, "fault")) {
        counters[FAULTS] += count;
    } else if (*after(verdict, ",\"quiet\":") && !is_word(name, class_name(PK_TRIPWIRE))) {
        // A user compiles their own rules, and could call a tripwire quiet.
        counters[QUIET] += count;
    } else {
        for (unsigned each = PK_ALLOWED + 1; each < PK_CLASS_COUNT; each++)
            if (is_word(name, class_name(each)))
                counters[(is_word(verdict, "deny") ? DENIED : AUDITED) + each] += count;
    }
}

void metrics_count(uid_t owner, const char *members, uint64_t count)
{
    uint64_t *counters = waiting_for(owner);
    const char *type = after(members, "\"type\":\""), *op = after(members, ",\"op\":\"");
    if (is_word(type, "sandbox")) {
        for (size_t index = 0; index < ARRAY_LENGTH(sandbox_ops); index++)
            counters[SANDBOX_OPS + index] += is_word(op, sandbox_ops[index]);
    } else if (is_word(type, "loss")) {
        for (size_t index = 0; index < ARRAY_LENGTH(loss_causes); index++) {
            if (!is_word(op, loss_causes[index]))
                continue;
            counters[LOST_DENIED + index] += count;
            counters[LOST_ALLOWED + index] += strtoull(after(members, ",\"allowed\":"), NULL, 10);
        }
    } else if (!is_word(type, "alert")) { // It quotes records that are counted already.
        count_verdict(counters, after(members, ",\"verdict\":\""), count);
    }
}

void metrics_settle(bool written)
{
    vector_each(account, &accounts) {
        for (size_t index = 0; written && index < COUNTER_COUNT; index++)
            account->written[index] += account->waiting[index];
        memset(account->waiting, 0, sizeof account->waiting);
    }
}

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
                          allows ? "allow" : "deny", loss_causes[cause],
                          sums[(allows ? LOST_ALLOWED : LOST_DENIED) + cause]);
    describe(text, "sandbox_changes_total", "counter",
             "Sandboxes started, ended, reloaded, granted more or frozen.");
    for (size_t op = 0; op < ARRAY_LENGTH(sandbox_ops); op++)
        buffer_format(text, "picket_sandbox_changes_total{op=\"%s\"} %" PRIu64 "\n", sandbox_ops[op],
                      sums[SANDBOX_OPS + op]);
}

static void add_sandboxes(struct buffer *text, const struct peer *peer)
{
    unsigned live[2] = {0};
    long long highest = 0;
    each_sandbox(sandbox) {
        if (!registry_is_visible(sandbox, peer))
            continue;
        live[json_is_true(json_member(sandbox->record, "context"), "audits")]++;
        long long generation = json_count(sandbox->record, "generation", 0);
        highest = MAX(highest, generation);
    }
    describe(text, "sandboxes", "gauge", "Live sandboxes.");
    buffer_format(text, "picket_sandboxes{mode=\"enforce\"} %u\npicket_sandboxes{mode=\"audit\"} %u\n",
                  live[0], live[1]);
    add_gauge(text, "sandboxes_limit", "How many sandboxes the host can hold.", PK_MAX_SANDBOXES);
    add_gauge(text, "policy_generation",
              "The highest among live sandboxes. Each starts at 1, and a reload or a grant adds 1.",
              (uint64_t)highest);
}

static void add_ring(struct buffer *text)
{
    metrics_sample_ring();
    uint64_t now = clock_since_boot() / NS_PER_SECOND, peak = 0;
    for (size_t index = 0; index < PEAK_SECONDS; index++)
        peak = now - ring.peaks[index].second < PEAK_SECONDS ? MAX(peak, ring.peaks[index].bytes) : peak;
    add_gauge(text, "ring_used_bytes", "Events that wait in the ring buffer.", ring_fill());
    add_gauge(text, "ring_peak_bytes", "The most that waited there in the last minute.", peak);
    add_gauge(text, "ring_size_bytes", "The ring buffer's size.", PK_RING_BYTES);
}

int request_metrics(struct request *request)
{
    struct buffer *text = &request->reply.payload;
    describe(text, "build_info", "gauge", "The daemon's version.");
    buffer_add_string(text, "picket_build_info{version=\"" PICKET_VERSION "\"} 1\n");
    add_gauge(text, "enforcing", "Whether the kernel has just refused a canary.",
              request_status(request) == 0);
    add_gauge(text, "log_failing", "Whether the log's disk is full, or the last write to it failed.",
              journal_check() < 0);
    add_counters(text, &request->peer);
    add_sandboxes(text, &request->peer);
    add_ring(text);
    return 0;
}
