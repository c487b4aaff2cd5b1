#include "daemon/react/alerts.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/intern.h"
#include "base/text.h"
#include "daemon/react/sinks.h"
#include "host/process.h"
#include "remedy/alert.h"

#define PRECEDING 8
// Each tripwire, the retry cap and approvals may raise a few alerts at once, and then one a minute.
#define BURST 3
#define APPROVAL_BURST 20
#define INTERVAL_NS (60 * NS_PER_SECOND)
// A user chooses them, and a webhook refuses for good an alert that is too large.
#define MAX_LABEL_BYTES (20 << 10)

enum alert {
    ALERT_TRIPWIRE,
    ALERT_RETRIES,
    ALERT_APPROVAL,
    ALERT_ENFORCEMENT,
};

static const char *const alert_ops[] = {"tripwire", "retries", "approval", "enforcement"};

// Allowed reads are most of what happens, so no more of one is kept than an alert shows.
struct remembered {
    struct buffer bytes; // A packed action, or an allowed read's target.
    bool is_allowed_read;
    uint32_t pid;
    uint64_t wall_ns;
};

struct alert_state {
    struct remembered latest[PRECEDING];
    size_t count;
    struct intern causes;
    VECTOR(uint64_t) used_until_ns; // By cause. Each alert moves it on by one interval.
};

static struct alert_state *state_of(struct sandbox *sandbox)
{
    if (!sandbox->alerts)
        sandbox->alerts = allocate(sizeof *sandbox->alerts);
    return sandbox->alerts;
}

static bool is_allowed_another(struct alert_state *state, const char *cause, uint64_t burst)
{
    uint64_t *used_until_ns = intern_item(&state->causes, &state->used_until_ns, cause, strlen(cause));
    uint64_t now = clock_since_boot(), until = MAX(*used_until_ns, now) + INTERVAL_NS;
    if (until > now + burst * INTERVAL_NS)
        return false;
    *used_until_ns = until;
    return true;
}

static void remember(struct remembered *slot, const struct action *action)
{
    slot->bytes.length = 0;
    slot->is_allowed_read = batcher_takes(action);
    slot->pid = action->head.pid;
    slot->wall_ns = action_wall_ns(action);
    if (slot->is_allowed_read)
        buffer_add(&slot->bytes, action->text[PK_TEXT_TARGET], action->head.text_length[PK_TEXT_TARGET]);
    else
        action_pack(&slot->bytes, action);
}

static struct action recall(const struct remembered *slot)
{
    struct action action = {.head = {.op = PK_OP_READ, .pid = slot->pid}, .boot_ns = slot->wall_ns};
    if (slot->is_allowed_read)
        action_set_text(&action, PK_TEXT_TARGET, slot->bytes.bytes);
    else
        action_unpack(slot->bytes.bytes, &action);
    return action;
}

static cJSON *list_preceding(const struct alert_state *state)
{
    cJSON *list = json_array();
    for (size_t index = state->count - MIN(state->count, PRECEDING); index < state->count; index++) {
        struct action action = recall(&state->latest[index % PRECEDING]);
        AUTO_JSON cJSON *whole = record_quote_action(&action);
        cJSON *brief = json_append(list, json_object());
        record_set_time(brief, "ts", action_wall_ns(&action));
        json_copy_members(brief, whole,
                          STRINGS("type", "op", "target", "to", "name", "argv", "verdict", "class", "pid"));
    }
    return list;
}

static enum pk_response response_to(const struct action *action)
{
    return action->exhaustion.rule ? action->exhaustion.response : action->head.response;
}

static char *describe_outcome(const struct sandbox *sandbox, enum pk_response response)
{
    if (response == PK_RESPONSE_FREEZE && !process_is_in_vm())
        return format_string("; it is frozen until `picket thaw %s`", sandbox->id);
    return copy_string(response >= PK_RESPONSE_FREEZE ? "; it is killed" : "");
}

// `quoted` is the action as the alert shows it.
static char *summarise(const struct sandbox *sandbox, enum alert kind, const struct action *action,
                       const cJSON *quoted)
{
    const char *name = sandbox->saved.name;
    AUTO_FREE char *subject = name ? format_string("%s (%s)", sandbox->id, name) : copy_string(sandbox->id);
    AUTO_FREE char *attempt = alert_describe_action(quoted);
    AUTO_FREE char *outcome = describe_outcome(sandbox, response_to(action));
    if (kind == ALERT_APPROVAL && process_is_in_vm())
        return format_string("sandbox %s asks to %s, which cannot be approved under --vm", subject, attempt);
    if (action->head.flags & PK_EVENT_HELD)
        return format_string("sandbox %s waits to %s; answer with `picket approvals --follow`", subject,
                             attempt);
    if (kind == ALERT_APPROVAL)
        return format_string("sandbox %s asks to %s; to allow it once: picket approve %s", subject, attempt,
                             action->strings[ACTION_APPROVAL]);
    if (kind == ALERT_RETRIES)
        return format_string("retry storm: sandbox %s was denied %s %" PRIu64 " times%s", subject, attempt,
                             action->exhaustion.attempts, outcome);
    return format_string("tripwire \"%s\": sandbox %s tried to %s%s", json_string(quoted, "tripwire", ""),
                         subject, attempt, outcome);
}

// The launcher shows it on the terminal, once it has looked at the log.
static void wake_launcher(const struct sandbox *sandbox)
{
    siginfo_t information = {.si_signo = WAKE_SIGNAL, .si_code = SI_QUEUE, .si_value.sival_int = WAKE_VALUE};
    if (sandbox->launcher >= 0)
        pidfd_send_signal(sandbox->launcher, WAKE_SIGNAL, &information, 0);
}

static cJSON *new_alert(const struct sandbox *sandbox, enum alert kind, const char *summary)
{
    cJSON *alert = json_object();
    json_set_string(alert, "type", "alert");
    json_set_string(alert, "op", alert_ops[kind]);
    json_set_count(alert, "number", (long long)sinks_next_number());
    json_set(alert, "summary", cJSON_CreateString(summary));
    const cJSON *labels = sandbox ? sandbox->saved.labels : NULL;
    AUTO_FREE char *spelt = labels ? json_text(labels) : NULL;
    if (spelt && strlen(spelt) <= MAX_LABEL_BYTES)
        saved_describe(&sandbox->saved, alert, STRINGS("labels"));
    return alert;
}

// With no sandbox, it is the host's.
static void publish(const struct sandbox *sandbox, uint64_t wall_ns, const cJSON *alert)
{
    AUTO_FREE char *members = record_print_members(alert);
    struct log_entry entry = {
        wall_ns, sandbox ? sandbox->id : HOST_ID, sandbox ? sandbox->saved.owner : 0, members, 1, true};
    log_writer_add(&picketd.log, entry);

    // The log's members in the log's order, so that a delivery from there sends the same bytes.
    AUTO_JSON cJSON *record = json_object();
    json_set_count(record, "v", 1);
    record_set_time(record, "ts", wall_ns);
    json_set(record, "host", cJSON_Parse(picketd.log.host.bytes));
    json_set_string(record, "sandbox", entry.sandbox);
    json_set_count(record, "owner", entry.owner);
    json_each(member, alert)
        json_copy_member(record, alert, member->string);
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
    AUTO_JSON cJSON *alert = new_alert(sandbox, ALERT_ENFORCEMENT, summary);
    publish(sandbox, clock_to_wall(clock_since_boot()), alert);
}

void alerts_raise_for_host(const char *summary)
{
    say("%s", summary);
    AUTO_JSON cJSON *alert = new_alert(NULL, ALERT_ENFORCEMENT, summary);
    publish(NULL, clock_to_wall(clock_since_boot()), alert);
}

static void raise_for(struct sandbox *sandbox, enum alert kind, const struct action *action)
{
    bool is_approval = kind == ALERT_APPROVAL;
    AUTO_FREE char *rule = kind == ALERT_RETRIES ? copy_string(action->exhaustion.rule) : action_rule(action);
    AUTO_FREE char *cause = format_string("%s %d", is_approval ? alert_ops[kind] : rule, response_to(action));
    // What a user's own policy asks that user is nothing of the host's.
    bool is_own_test = sandbox->is_probe && is_approval && !text_starts_with(rule, "ceiling:");
    if (sandbox->saved.is_silent || is_own_test ||
        !is_allowed_another(state_of(sandbox), cause, is_approval ? APPROVAL_BURST : BURST))
        return;

    cJSON *quoted = record_quote_action(action);
    AUTO_FREE char *summary = summarise(sandbox, kind, action, quoted);
    AUTO_JSON cJSON *alert = new_alert(sandbox, kind, summary);
    if (action->head.flags & PK_EVENT_HELD)
        json_set_bool(alert, "waiting", true);
    json_set(alert, "event", quoted);
    json_set(alert, "preceding", list_preceding(sandbox->alerts));
    publish(sandbox, action_wall_ns(action), alert);
}

void alerts_raise_wait(struct sandbox *sandbox, const struct action *action)
{
    raise_for(sandbox, ALERT_APPROVAL, action);
}

static void on_action(struct sandbox *sandbox, const struct action *action, uint64_t count)
{
    if (!sandbox)
        return;
    if (action->exhaustion.rule)
        raise_for(sandbox, ALERT_RETRIES, action);
    if (action->flags & ACTION_REPEATED)
        return;
    if (action->flags & ACTION_NEW_REQUEST)
        raise_for(sandbox, ALERT_APPROVAL, action);
    if (action->head.response)
        raise_for(sandbox, ALERT_TRIPWIRE, action);
    struct alert_state *state = state_of(sandbox);
    remember(&state->latest[state->count++ % PRECEDING], action);
}

const struct observer alerts_observer = {.on_action = on_action};

void alerts_forget(struct sandbox *sandbox)
{
    AUTO_FREE struct alert_state *state = TAKE(sandbox->alerts);
    if (!state)
        return;
    for (size_t index = 0; index < PRECEDING; index++)
        buffer_free(&state->latest[index].bytes);
    intern_free(&state->causes);
    free(state->used_until_ns.items);
}
