#include "explain/grant_effect.h"

#include "base/error.h"
#include "base/text.h"
#include "explain/predict.h"
#include "policy/command.h"
#include "policy/credentials.h"
#include "policy/destination.h"
#include "policy/shell_line.h"
#include "remedy/remedy.h"

// Leaves the prediction empty if the entry is a pattern, and so no single action.
static void predict_entry(const struct plan *plan, const struct grant_kind *kind, const char *entry,
                          struct prediction *prediction)
{
    const struct predictor predictor = {plan, plan->context.workspace};
    AUTO_STRINGS strings argv = {0};
    struct destination address;
    if (kind == &grant_kinds[GRANT_CONNECT]) {
        // A name with no port is of use if any port is open, and then it can be looked up.
        if (predict_connect(&predictor, entry, prediction) < 0 && destination_parse(entry, &address) == 0 &&
            address.kind == DESTINATION_HOST && !address.is_subdomains)
            prediction_set(prediction, PK_OP_CONNECT, entry,
                           query_name(plan_rules(plan), address.host).verdict);
    } else if (kind == &grant_kinds[GRANT_LISTEN]) {
        if (destination_parse(entry, &address) == 0 && address.endpoint.port && !strchr(entry, '/'))
            prediction_set(prediction, PK_OP_LISTEN, entry,
                           query_listen(plan_rules(plan), &address.endpoint));
    } else if (kind == &grant_kinds[GRANT_EXEC] && command_split(entry, &argv) == 0) {
        AUTO_PATTERN struct pattern program = pattern_split(argv.items[0], PATTERN_ALLOWING, &plan->context);
        if (!strchr(argv.items[0], '/')) {
            predict_exec(&predictor, &argv, prediction);
        } else if (program.literal && !*program.wildcards) {
            free(argv.items[0]);
            argv.items[0] = TAKE(program.literal);
            predict_exec(&predictor, &argv, prediction);
        }
    } else if (kind == &grant_kinds[GRANT_APPROVE]) {
        // Where a relative path starts is not known until it runs.
        if (shell_line_split(entry, &argv) == 0 && (*argv.items[0] == '/' || !strchr(argv.items[0], '/')))
            predict_exec(&predictor, &argv, prediction);
    } else if (grant_is_about_files(kind)) {
        AUTO_PATTERN struct pattern pattern = pattern_split(entry, PATTERN_ALLOWING, &plan->context);
        if (pattern.literal && !*pattern.wildcards)
            predict_file(&predictor, pattern.literal, kind == &grant_kinds[GRANT_WRITE], prediction);
    }
}

int grant_check_effect(const struct plan *plan, const cJSON *grant)
{
    const struct grant_kind *kind = grant_kind_of(grant);
    AUTO_FREE char *entry = json_raw_string(grant, "target");
    if (kind == &grant_kinds[GRANT_CONNECT] && context_has_only_mocks(&plan->context))
        return fail(EINVAL, "a dry run reaches only mocks, unless it is started with --live-network");
    if (kind == &grant_kinds[GRANT_PASS_ENV] && !ceiling_passes_credential(&plan->ceiling, entry))
        return fail(EINVAL, "even with this grant, the host's ceiling would keep %s out", entry);
    AUTO_PREDICTION struct prediction prediction = {0};
    predict_entry(plan, kind, entry, &prediction);
    const struct verdict *verdict = &prediction.verdict;
    if (verdict->class == PK_ALLOWED || verdict->audited)
        return 0;
    // A file with another name can still be replaced.
    if (verdict->rule == PK_RULE_HARD_LINK)
        return 0;
    if (kind == &grant_kinds[GRANT_APPROVE] && verdict->class == PK_APPROVAL_REQUIRED)
        return verdict->by_ceiling ? fail(EINVAL, "the host's ceiling wants each run of that approved (%s)",
                                          verdict->rule_name)
                                   : 0;
    AUTO_REMEDY struct remedy remedy = remedy_for(prediction.record);
    return fail(EINVAL, "even with this grant, %s %s would be denied: %s",
                json_string(prediction.record, "op", ""), json_string(prediction.record, "target", ""),
                remedy.cause);
}

int grants_check_run(const struct plan *plan)
{
    AUTO_JSON cJSON *given = json_array();
    json_each(grant, plan->context.grants)
        if (!grant_is_saved(grant))
            TRY(grant_check_effect(plan, json_append(given, json_copy(grant))));
    grants_say_needless(plan, given);
    return 0;
}

void grants_say_needless(const struct plan *plan, const cJSON *grants)
{
    bool names_command = false;
    json_each(grant, grants)
        names_command |= grant_kind_of(grant) == &grant_kinds[GRANT_EXEC];
    if (names_command && !plan->policy.has_list[LIST_COMMANDS_ALLOWED])
        say("--exec only adds to a policy's allowlist; there is none, so every command may run already");
}
