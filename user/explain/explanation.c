#include "explain/explanation.h"

#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "event/action.h"
#include "remedy/hint.h"
#include "remedy/remedy.h"

static int predict(const struct predictor *predictor, const cJSON *question, struct prediction *prediction)
{
    const char *op = json_string(question, "op", "");
    if (text_equal(op, "exec")) {
        const cJSON *listed = json_member(question, "argv");
        AUTO_STRINGS strings argv = {0};
        json_raw_strings(question, "argv", &argv);
        if (!argv.count || !cJSON_IsArray(listed) || argv.count != (size_t)cJSON_GetArraySize(listed))
            return fail(EINVAL, "exec needs \"argv\", a list of strings");
        return predict_exec(predictor, &argv, prediction);
    }
    if (!text_is_any(op, STRINGS("read", "write", "connect")))
        return fail(EINVAL, "the action must be read, write, exec or connect, not \"%.100s\"", op);
    AUTO_FREE char *target = json_raw_string(question, "target");
    if (!target)
        return fail(EINVAL, "%s needs \"target\", a string", op);
    return text_equal(op, "connect") ? predict_connect(predictor, target, prediction)
                                     : predict_file(predictor, target, text_equal(op, "write"), prediction);
}

// The entry whose rule decided, or NULL if the rule is in no list.
static const struct entry *entry_of(const struct verdict *verdict, const struct plan *plan)
{
    if (verdict->rule < PK_RULE_FIRST_LISTED)
        return NULL;
    if (!verdict->by_ceiling)
        return compiled_entry(&plan->compiled, verdict->rule);
    for (size_t layer = 0; layer < PK_CEILINGS; layer++)
        for (size_t list = 0; list < LIST_COUNT; list++)
            vector_each(entry, &plan->ceiling.layers[layer].lists[list])
                if (text_equal(entry->rule, verdict->rule_name + strlen("ceiling:")))
                    return entry;
    return NULL;
}

// The daemon answers such a request by itself.
static bool is_approved_by_grant(const struct plan *plan, const struct prediction *prediction)
{
    AUTO_FREE char *line = action_exact_command(prediction->record);
    return prediction->verdict.class == PK_APPROVAL_REQUIRED && !prediction->verdict.by_ceiling &&
           grants_find(plan->context.grants, &grant_kinds[GRANT_APPROVE], line);
}

static void add_remedy(const struct plan *plan, cJSON *answer)
{
    const struct context *context = &plan->context;
    AUTO_REMEDY struct remedy remedy =
        remedy_within(answer, &(struct surroundings){context->workspace, context->home});
    json_set_string(answer, "cause", remedy.cause);
    if (!remedy.kind)
        return;
    grant_add_to_policy(remedy.kind, remedy.entry, json_section(answer, "toAllow"));
    AUTO_FREE char *command = hint_for_workspace(
        context->workspace, plan->is_trusted ? NULL : plan->policy_file, remedy.kind, remedy.entry);
    json_set_string(answer, "hint", command);
}

int explanation_for(const struct predictor *predictor, const cJSON *question, cJSON **answer)
{
    AUTO_PREDICTION struct prediction prediction = {0};
    TRY(predict(predictor, question, &prediction));
    if (is_approved_by_grant(predictor->plan, &prediction)) {
        prediction.verdict.class = PK_ALLOWED;
        cJSON_DeleteItemFromObjectCaseSensitive(prediction.record, "class");
        json_set_string(prediction.record, "verdict", "allow");
        json_set_string(prediction.record, "note", "it needs approval, which a saved grant gives");
    }
    *answer = TAKE(prediction.record);
    const struct entry *entry = entry_of(&prediction.verdict, predictor->plan);
    if (entry) {
        json_set_string(*answer, "entry", entry->text);
        json_set_string(*answer, "file", entry->file);
        if (entry->file)
            json_set_count(*answer, "line", entry->line);
    }
    if (prediction.verdict.class)
        add_remedy(predictor->plan, *answer);
    if (prediction.verdict.fault) {
        entry = compiled_entry(&predictor->plan->compiled, prediction.verdict.fault);
        cJSON *fault = json_section(*answer, "fault");
        json_set_string(fault, "rule", entry->rule);
        json_copy_member(fault, entry->value, "errno");
    }
    return 0;
}

static void print_field(const char *label, const char *text)
{
    if (text && *text)
        print_line(stdout, "  %-10s%s", label, text);
}

static char *describe_rule(const cJSON *answer)
{
    struct buffer rule = {0};
    const char *entry = json_string(answer, "entry", NULL), *file = json_string(answer, "file", NULL);
    buffer_add_string(&rule, json_string(answer, "rule", ""));
    if (entry)
        buffer_format(&rule, " \"%s\"", entry);
    if (file)
        buffer_format(&rule, " at %s:%lld", file, json_count(answer, "line", 0));
    return buffer_take(&rule);
}

void explanation_print(const cJSON *answer)
{
    bool is_allowed = text_equal(json_string(answer, "verdict", ""), "allow");
    AUTO_FREE char *command = json_command_line(answer, "argv");
    AUTO_FREE char *rule = describe_rule(answer);
    const char *target = json_string(answer, "target", "");
    print_styled(stdout, is_allowed ? STYLE_GREEN : STYLE_RED, is_allowed ? "allowed" : "denied");
    print_line(stdout, " %s %s", json_string(answer, "op", ""), *command ? command : target);
    print_field("program", *command ? target : NULL);
    print_field("class", json_string(answer, "class", NULL));
    print_field("rule", rule);
    print_field("mock", json_string(answer, "mock", NULL));
    print_field("cause", json_string(answer, "cause", NULL));
    print_field("note", json_string(answer, "note", NULL));
    const cJSON *fault = json_member(answer, "fault");
    if (fault)
        print_line(stdout, "  %-10s%s can fail it with %s", "fault", json_string(fault, "rule", ""),
                   json_string(fault, "errno", ""));
    AUTO_FREE char *hint = json_raw_string(answer, "hint");
    print_field("to allow", hint);
}
