#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/preview.h"
#include "explain/effective.h"
#include "explain/lint.h"

#define STATUS_WARNED 1

// Splits "FILE:LINE: cause". An error in another file, such as the ceiling, is left whole.
static void describe_error(cJSON *result, const char *file)
{
    const char *cause = error_message();
    cJSON *error = json_section(result, "error");
    if (file && text_starts_with(cause, file) && cause[strlen(file)] == ':') {
        char *rest;
        long line = strtol(cause + strlen(file) + 1, &rest, 10);
        if (line > 0)
            json_set_count(error, "line", line);
        cause = rest + strspn(rest, ": ");
    }
    json_set_string(error, "cause", cause);
}

static int examine(const struct invocation *invocation, cJSON *result)
{
    AUTO_PLAN struct plan plan = {.context.uses_saved = has_flag(invocation, "effective")};
    AUTO_PLAN struct plan defaults = {0};
    TRY(preview_plan(operand(invocation, 0), flag_value(invocation, "workspace"), &plan));
    TRY(preview_plan(NULL, flag_value(invocation, "workspace"), &defaults));
    if (plan.is_trusted)
        json_set_string(result, "file", plan.policy_file);
    plan_say_downloads(&plan);
    json_set_count(result, "rules", (long long)plan.policy.rule_count);
    json_set(result, "warnings", lint_policy(&plan, &defaults));
    if (has_flag(invocation, "effective"))
        json_set(result, "effective", effective_to_json(&plan));
    return 0;
}

static void print_result(const cJSON *result)
{
    const char *file = json_string(result, "file", "(no policy)");
    const cJSON *warnings = json_member(result, "warnings");
    if (json_member(result, "effective")) {
        effective_print(json_member(result, "effective"));
        putchar('\n');
        fflush(stdout);
    }
    json_each(warning, warnings) {
        const char *rule = json_string(warning, "rule", NULL);
        AUTO_FREE char *subject =
            rule ? format_string("%s \"%.200s\": ", rule, json_string(warning, "entry", ""))
                 : copy_string("");
        say("%s:%lld: warning: %s%s", json_string(warning, "file", file), json_count(warning, "line", 0),
            subject, json_string(warning, "message", ""));
    }
    long long rules = json_count(result, "rules", 0);
    int warned = cJSON_GetArraySize(warnings);
    print_styled(stdout, STYLE_PLAIN, "%s: ", file);
    print_styled(stdout, warned ? STYLE_YELLOW : STYLE_GREEN, "valid");
    print_line(stdout, ", %lld rule%s, %d warning%s", rules, rules == 1 ? "" : "s", warned,
               warned == 1 ? "" : "s");
}

static int check(const struct invocation *invocation)
{
    const char *file = operand(invocation, 0);
    if (!file && !has_flag(invocation, "effective"))
        return fail(EINVAL, "name the policy to check, or see the defaults with --effective");
    AUTO_JSON cJSON *result = json_object();
    json_set_string(result, "file", file);
    int examined = examine(invocation, result);
    json_set_bool(result, "valid", examined == 0);
    if (examined < 0)
        describe_error(result, file);
    if (has_flag(invocation, "json"))
        json_print(result);
    else if (examined == 0)
        print_result(result);
    TRY(examined);
    return has_flag(invocation, "strict") && json_member(result, "warnings")->child ? STATUS_WARNED : 0;
}

const struct command command_check = {
    .name = "check",
    .operands = "[FILE]",
    .summary = "Validate a policy and warn about likely mistakes",
    .about =
        "Compiles the policy as `picket run` would in this directory, with the profiles and the host's "
        "ceiling. It needs no root and no daemon. An error is reported with its file, line and cause.\nExits "
        "with 0 if the policy is valid, 1 if there is a warning under --strict, and 2 if it is invalid.",
    .flags = FLAGS({"effective", NULL,
                    "list every rule in force, with its source, saved grants included; with no FILE, as for "
                    "a plain `run`"},
                   {"strict", NULL, "exit with 1 if there is a warning"}, WORKSPACE_FLAG, JSON_FLAG),
    .examples = EXAMPLES("picket check picket.json", "picket check --effective picket.json",
                         "picket check --json picket.json | jq .warnings"),
    .run = check,
};
