#include "daemon/react/alerts.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "daemon/react/sinks.h"
#include "event/record.h"
#include "host/process.h"
#include "remedy/alert.h"

#define PRECEDING 8
// Each tripwire, the retry cap and approvals may raise a few alerts at once, and then one a minute.
#define BURST 3
#define APPROVAL_BURST 20
#define INTERVAL_NS (60 * NS_PER_SECOND)
// A user chooses them, and a webhook refuses for good an alert that is too large.
#define MAX_LABEL_BYTES (20 << 10)

struct remembered {
    uint64_t wall_ns;
    char *members;
};

struct allowance {
    char *cause;
    uint64_t used_until_ns; // Each alert moves this on by one interval.
};

struct alert_state {
    struct remembered latest[PRECEDING];
    size_t count;
    VECTOR(struct allowance) allowances;
};

static struct alert_state *state_of(struct sandbox *sandbox)
{
    if (!sandbox->alerts)
        sandbox->alerts = allocate(sizeof *sandbox->alerts);
    return sandbox->alerts;
}

void alerts_remember(struct sandbox *sandbox, uint64_t wall_ns, const char *members)
{
    struct alert_state *state = state_of(sandbox);
    struct remembered *oldest = &state->latest[state->count++ % PRECEDING];
    free(oldest->members);
    *oldest = (struct remembered){wall_ns, copy_string(members)};
}

static bool is_allowed_another(struct alert_state *state, const char *cause, uint64_t burst)
{
    struct allowance *found = NULL;
    vector_each(allowance, &state->allowances)
        found = text_equal(allowance->cause, cause) ? allowance : found;
    if (!found) {
        vector_push(&state->allowances, {copy_string(cause)});
        found = &state->allowances.items[state->allowances.count - 1];
    }
    uint64_t now = clock_since_boot(), until = MAX(found->used_until_ns, now) + INTERVAL_NS;
    if (until > now + burst * INTERVAL_NS)
        return false;
    found->used_until_ns = until;
    return true;
}

static void set_time(cJSON *record, uint64_t wall_ns)
{
    char timestamp[TIMESTAMP_BYTES];
    timestamp_format(wall_ns, timestamp);
    json_set_string(record, "ts", timestamp);
}

static cJSON *list_preceding(const struct alert_state *state)
{
    static const char *const kept[] = {"type", "op",      "target", "to", "name",
                                       "argv", "verdict", "class",  "pid"};
    cJSON *list = must(cJSON_CreateArray());
    for (size_t index = state->count - MIN(state->count, PRECEDING); index < state->count; index++) {
        const struct remembered *remembered = &state->latest[index % PRECEDING];
        AUTO_JSON cJSON *whole = record_parse_members(remembered->members);
        cJSON *brief = json_object();
        set_time(brief, remembered->wall_ns);
        for (size_t key = 0; key < ARRAY_LENGTH(kept); key++)
            json_copy_member(brief, whole, kept[key]);
        cJSON_AddItemToArray(list, brief);
    }
    return list;
}

static char *summarise(const struct sandbox *sandbox, const char *op, const cJSON *event)
{
    AUTO_FREE char *action = alert_describe_action(event);
    const char *response = json_string(event, "response", ""),
               *name = json_string(sandbox->record, "name", NULL);
    if (text_equal(response, "freeze") && process_is_in_vm())
        response = "kill";
    AUTO_FREE char *subject = name ? format_string("%s (%s)", sandbox->id, name) : copy_string(sandbox->id);
    AUTO_FREE char *outcome = text_equal(response, "freeze")
                                  ? format_string("; it is frozen until `picket thaw %s`", sandbox->id)
                                  : copy_string(text_equal(response, "kill") ? "; it is killed" : "");
    if (text_equal(op, "approval") && process_is_in_vm())
        return format_string("sandbox %s asks to %s, which cannot be approved under --vm", subject, action);
    if (text_equal(op, "approval"))
        return format_string("sandbox %s asks to %s; to allow it once: picket approve %s", subject, action,
                             json_string(event, "approval", ""));
    if (text_equal(op, "retries"))
        return format_string("retry storm: sandbox %s was denied %s %lld times%s", subject, action,
                             json_count(event, "attempts", 0), outcome);
    return format_string("tripwire \"%s\": sandbox %s tried to %s%s", json_string(event, "tripwire", ""),
                         subject, action, outcome);
}

// The launcher shows it on the terminal, once it has looked at the log.
static void wake_launcher(const struct sandbox *sandbox)
{
    siginfo_t information = {.si_signo = WAKE_SIGNAL, .si_code = SI_QUEUE, .si_value.sival_int = WAKE_VALUE};
    if (sandbox->launcher >= 0)
        pidfd_send_signal(sandbox->launcher, WAKE_SIGNAL, &information, 0);
}

static cJSON *new_alert(const struct sandbox *sandbox, const char *op, const char *summary)
{
    cJSON *alert = json_object();
    json_set_string(alert, "type", "alert");
    json_set_string(alert, "op", op);
    json_set_count(alert, "number", (long long)sinks_next_number());
    json_set(alert, "summary", cJSON_CreateString(summary));
    const cJSON *labels = sandbox ? json_member(sandbox->record, "labels") : NULL;
    AUTO_FREE char *spelt = labels ? json_text(labels) : NULL;
    if (spelt && strlen(spelt) <= MAX_LABEL_BYTES)
        json_copy_member(alert, sandbox->record, "labels");
    return alert;
}

// With no sandbox, it is the host's.
static void publish(const struct sandbox *sandbox, uint64_t wall_ns, const cJSON *alert)
{
    AUTO_FREE char *text = record_print_members(alert);
    size_t start = picketd.log.waiting.length;
    log_writer_add(&picketd.log, (struct log_entry){wall_ns, sandbox ? sandbox->id : HOST_ID,
                                                    sandbox ? sandbox->owner : 0, text, 1, true});
    AUTO_JSON cJSON *record = cJSON_Parse(picketd.log.waiting.bytes + start);
    sinks_offer(record);
    if (sandbox)
        wake_launcher(sandbox);
}

void alerts_raise_lapse(const struct sandbox *sandbox, const char *cause)
{
    AUTO_FREE char *summary = process_is_in_vm()
                                  ? format_string("%s; sandbox %s is killed", cause, sandbox->id)
                                  : format_string("%s; sandbox %s is frozen until `picket thaw %s`", cause,
                                                  sandbox->id, sandbox->id);
    AUTO_JSON cJSON *alert = new_alert(sandbox, "enforcement", summary);
    publish(sandbox, clock_to_wall(clock_since_boot()), alert);
}

void alerts_raise_for_host(const char *summary)
{
    say("%s", summary);
    AUTO_JSON cJSON *alert = new_alert(NULL, "enforcement", summary);
    publish(NULL, clock_to_wall(clock_since_boot()), alert);
}

void alerts_raise(struct sandbox *sandbox, const char *op, uint64_t wall_ns, const char *members)
{
    AUTO_JSON cJSON *event = record_parse_members(members);
    bool is_approval = text_equal(op, "approval");
    AUTO_FREE char *cause = format_string("%s %s", is_approval ? op : json_string(event, "rule", ""),
                                          json_string(event, "response", ""));
    // What a user's own policy asks that user is nothing of the host's.
    bool is_own_test =
        sandbox->is_probe && is_approval && !text_starts_with(json_string(event, "rule", ""), "ceiling:");
    if (sandbox->is_silent || is_own_test ||
        !is_allowed_another(state_of(sandbox), cause, is_approval ? APPROVAL_BURST : BURST))
        return;

    AUTO_FREE char *summary = summarise(sandbox, op, event);
    AUTO_JSON cJSON *alert = new_alert(sandbox, op, summary);
    json_set(alert, "event", TAKE(event));
    json_set(alert, "preceding", list_preceding(sandbox->alerts));
    publish(sandbox, wall_ns, alert);
}

void alerts_forget(struct sandbox *sandbox)
{
    AUTO_FREE struct alert_state *state = TAKE(sandbox->alerts);
    if (!state)
        return;
    for (size_t index = 0; index < PRECEDING; index++)
        free(state->latest[index].members);
    vector_each(allowance, &state->allowances)
        free(allowance->cause);
    free(state->allowances.items);
}
