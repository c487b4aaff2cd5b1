// How a sandbox went, from its records.
#include <signal.h>

#include "base/error.h"
#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "event/vocabulary.h"
#include "launch/supervise.h"
#include "remedy/unseen.h"

#define MOST_NAMED 5

void outcome_note(struct outcome *outcome, const cJSON *record)
{
    bool wants_approval =
        outcome->is_dry_run && record_has(record, "class", class_name(PK_APPROVAL_REQUIRED));
    if (wants_approval)
        denials_add(&outcome->approvals, record);
    if (!wants_approval || !record_has(record, "verdict", "audit"))
        denials_add(&outcome->denials, record);
    if (record_is(record, "sandbox", "limit"))
        strings_format(&outcome->limits, "%s (%s)", json_string(record, "target", ""),
                       json_string(record, "rule", ""));
    if (!record_is(record, "sandbox", "end"))
        return;
    const char *reason = json_string(record, "reason", "");
    outcome->has_ended = true;
    outcome->was_stopped = text_equal(reason, "stopped");
    outcome->has_reached_limit = text_equal(reason, "limit");
    outcome->has_lapsed = text_equal(reason, "lapsed");
    outcome->has_expired = text_equal(reason, "expired");
    outcome->was_tripped = text_equal(reason, "tripwire");
}

// By itself, and not because somebody ended it or stopped reading its output.
static bool has_failed(const struct outcome *outcome)
{
    int signal = outcome->status - 128;
    return outcome->has_started && outcome->status && signal != SIGHUP && signal != SIGINT &&
           signal != SIGKILL && signal != SIGPIPE && signal != SIGTERM;
}

void outcome_print_summary(const struct outcome *outcome, const struct launch *launch, const char *sandbox)
{
    denials_print_summary(&outcome->denials, launch->in_vm ? NULL : sandbox);
    if (has_failed(outcome)) {
        unseen_print_refusals(stderr, &outcome->denials, launch->in_vm ? NULL : sandbox, MOST_NAMED);
        struct surroundings where = *denials_surroundings(&outcome->denials, sandbox);
        where.is_in_vm = launch->in_vm;
        unseen_print_variables(stderr, &launch->stripped, &where, sandbox, MOST_NAMED);
    }
    long long faults = outcome->denials.by_class[PK_FAULT_INJECTED];
    if (faults)
        say("injected %lld fault%s; --seed %u repeats %s", faults, faults == 1 ? "" : "s",
            launch->plan.context.seed, faults == 1 ? "it" : "them");
    vector_each(limit, &outcome->limits)
        say("sandbox %s reached its limit: %s%s", sandbox, *limit,
            outcome->has_reached_limit && limit == outcome->limits.items + outcome->limits.count - 1
                ? ", and was ended"
                : "");
    if (outcome->has_expired)
        say("sandbox %s expired (identity.durationMinutes), and was ended", sandbox);
    if (outcome->was_stopped)
        say("sandbox %s was stopped", sandbox);
    if (outcome->was_tripped)
        say("sandbox %s was tripped, and killed", sandbox);
    if (outcome->has_lapsed)
        say("sandbox %s was ended, because its programs were removed from the kernel", sandbox);
}

void outcome_free(struct outcome *outcome)
{
    denials_free(&outcome->denials);
    denials_free(&outcome->approvals);
    strings_free(&outcome->limits);
}
