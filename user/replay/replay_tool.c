#include "policy/tools.h"
#include "replay/replay_judge.h"

struct judgement replay_tool(const struct effective_policy *effective, const cJSON *record)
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
