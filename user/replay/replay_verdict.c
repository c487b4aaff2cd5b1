// What stands above the matcher: expiry, a trip, tool calls, and what no policy decides.
#include <sys/param.h>

#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "event/timestamp.h"
#include "event/vocabulary.h"
#include "policy/tools.h"
#include "replay/replay_sandbox.h"

// Repeats are dated when they are collected, and an event can be on its way while the policy changes.
#define LATE_RECORD_US (2 * US_PER_SECOND)
// A duration starts before the policy is loaded, and the start record is written after.
#define SLOWEST_START_US (30 * US_PER_SECOND)

static long long deadline_of(const struct policy *policy, long long from_us)
{
    return policy->duration_minutes > 0 ? from_us + (long long)(policy->duration_minutes * 60 * US_PER_SECOND)
                                        : 0;
}

// Near a deadline that was really in force, the kernel's clock is better than the log's.
static bool is_past(long long deadline_us, bool was_in_force, const cJSON *record)
{
    if (!deadline_us)
        return false;
    if (was_in_force)
        deadline_us +=
            record_has(record, "class", class_name(PK_EXPIRED)) ? -SLOWEST_START_US : LATE_RECORD_US;
    return record_time(record, "ts") >= deadline_us;
}

static bool has_expired(const struct replayed *sandbox, const struct effective_policy *effective,
                        const cJSON *record)
{
    const struct policy *layers = effective->ceiling.layers;
    long long deadline = deadline_of(&effective->plan->policy, sandbox->started_us);
    return is_past(deadline, deadline == deadline_of(&effective->recorded.policy, sandbox->started_us),
                   record) ||
           is_past(deadline_of(&layers[PK_CEILING_LOCAL], sandbox->ceiling_since_us), true, record) ||
           is_past(deadline_of(&layers[PK_CEILING_FLEET], sandbox->fleet_since_us), true, record);
}

static bool is_fixed(const struct replayed *sandbox, const cJSON *record)
{
    const char *rule = json_string(record, "rule", "");
    return record_is(record, "process", NULL) ||
           record_has(record, "class", class_name(PK_PRIVILEGE_DENIED)) ||
           strstr(rule, builtin_rule_name(PK_RULE_UNJUDGEABLE)) ||
           text_equal(rule, builtin_rule_name(PK_RULE_ARGV_CHANGED)) ||
           (text_equal(rule, builtin_rule_name(PK_RULE_TRIPPED)) && sandbox->trip != TRIP_LIFTED);
}

static struct judgement replay_tool(const struct effective_policy *effective, const cJSON *record)
{
    const struct plan *plan = effective->plan;
    struct tool_rules rules = tools_rules_of(&plan->policy, &effective->ceiling, plan->context.audits);
    AUTO_FREE char *name = json_raw_string(record, "tool");
    AUTO_FREE char *text = json_raw_string(record, "args");
    AUTO_JSON cJSON *args = text ? cJSON_Parse(text) : NULL;
    if (!name || !cJSON_IsObject(args))
        return MALFORMED;
    bool is_whole = !json_is_true(record, "argsCut") && !json_is_true(record, "redacted");
    const cJSON *recorded = json_member(effective->recorded.policy.document, "tools");
    if (!is_whole && (rules.policy == recorded || cJSON_Compare(rules.policy, recorded, true)))
        return (struct judgement){.is_fixed = true};
    AUTO_TOOL_VERDICT struct tool_verdict verdict = tools_judge(rules, name, is_whole ? args : NULL);
    if (!is_whole && (!verdict.class || verdict.audited) && tools_bound_arguments(rules, name))
        return (struct judgement){.unknown = "the call's arguments were cut or redacted in the log"};
    struct judgement judgement = {.verdict = {.class = verdict.class, .audited = verdict.audited}};
    snprintf(judgement.verdict.rule_name, sizeof judgement.verdict.rule_name, "%s",
             verdict.rule ? verdict.rule : "");
    return judgement;
}

static struct judgement judge_under(const struct replayed *sandbox, struct effective_policy *effective,
                                    struct exec_state *state, const cJSON *record)
{
    if (effective->failure)
        return (struct judgement){.unknown = effective->failure};
    struct judgement judgement = {.unknown = "this version of picket does not know that kind of action"};
    if (record_is(record, "file", NULL))
        judgement = replay_file(effective, record);
    else if (record_is(record, "exec", NULL))
        judgement = replay_exec(effective, state, record);
    else if (record_is(record, "net", NULL))
        judgement = replay_network(effective, &sandbox->listeners, record);
    else if (record_is(record, "tool", NULL))
        judgement = replay_tool(effective, record);
    if (has_expired(sandbox, effective, record))
        return (struct judgement){verdict_builtin(PK_EXPIRED, PK_RULE_DURATION)};
    return judgement;
}

// A change is logged before it takes effect, so what follows its record may still be of before.
struct judgement replayed_judge(struct replayed *sandbox, struct exec_state *state, const cJSON *record)
{
    if (is_fixed(sandbox, record))
        return (struct judgement){.is_fixed = true};
    struct exec_state before = *state;
    struct judgement judgement = judge_under(sandbox, sandbox->effective, state, record);
    enum outcome outcome = judgement_outcome(&judgement, record);
    bool differs = outcome == OUTCOME_CHANGED ||
                   (outcome == OUTCOME_SAME && judgement_names_another_rule(&judgement, record));
    if (!differs || !sandbox->earlier)
        return judgement;
    long long time_us = record_time(record, "ts");
    if (time_us > MAX(sandbox->changed_us, sandbox->resumed_us) + LATE_RECORD_US)
        return judgement;
    if (effective_policy_compile(sandbox->earlier) < 0) {
        effective_policy_free(&sandbox->earlier);
        return judgement;
    }
    struct judgement earlier = judge_under(sandbox, sandbox->earlier, &before, record);
    if (judgement_outcome(&earlier, record) != OUTCOME_SAME)
        return judgement;
    if (time_us < sandbox->changed_us) {
        *state = before;
        return earlier;
    }
    if (outcome == OUTCOME_SAME)
        return judgement_names_another_rule(&earlier, record) ? judgement : earlier;
    judgement.unknown = time_us < sandbox->resumed_us
                            ? "the daemon died as it changed the policy, and the next had yet to finish that"
                            : "it may have come before the policy or a grant changed, or just after";
    return judgement;
}

void replayed_follow_trip(struct replayed *sandbox, const struct judgement *judgement, const cJSON *record)
{
    const struct effective_policy *effective = sandbox->effective;
    if (!effective->candidate || sandbox->trip == TRIP_UPHELD ||
        !(record_has(record, "response", response_name(PK_RESPONSE_FREEZE)) ||
          record_has(record, "response", response_name(PK_RESPONSE_KILL))))
        return;
    enum pk_response response = judgement->verdict.response;
    if (record_has(record, "class", class_name(PK_RETRY_EXHAUSTED)) && verdict_denies(&judgement->verdict)) {
        response = MAX(response, effective->candidate->retries.response);
        for (size_t layer = 0; layer < PK_CEILING_AUDITED; layer++)
            response = MAX(response, effective->ceiling.layers[layer].retries.response);
    }
    bool is_lifted = response <= PK_RESPONSE_ALERT && !judgement->unknown && !judgement->is_fixed;
    sandbox->trip = is_lifted ? TRIP_LIFTED : TRIP_UPHELD;
}
