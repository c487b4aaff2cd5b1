// What a harness gives `picket hook`, from the text to the record.
#include "fuzz.h"

#include "base/text.h"
#include "toolcall/claim.h"

static struct tool_rules rules(void)
{
    static struct policy policy;
    if (!policy.document)
        require(succeeds(policy_load("tests/fuzz/seeds/policy/tools.json", &policy)));
    return tools_rules_of(&policy, &(struct ceiling){0}, false);
}

static void check_is_unicode(const char *text)
{
    for (size_t left = strlen(text), step; left; text += step, left -= step) {
        step = text_character_length(text, left);
        require(step);
    }
}

// The one bound that the seeds' policy puts on a number, judged again without the product.
static bool is_within_bounds(const struct call *call)
{
    const cJSON *count = json_member(call->args, "count");
    return !text_equal(call->name, "restart") ||
           (cJSON_IsNumber(count) && count->valuedouble >= 1 && count->valuedouble <= 5);
}

void fuzz_one(char *text, size_t length)
{
    AUTO_CALL struct call call = {0};
    AUTO_TOOL_VERDICT struct tool_verdict verdict = {0};
    if (succeeds(call_parse(text, length, &call)) && call.args) {
        verdict = tools_judge(rules(), call.name, call.args);
        require(verdict.class ? verdict.rule && verdict.reason : is_within_bounds(&call));
    }
    AUTO_JSON cJSON *body = json_object();
    if (call.has_run && !verdict.class)
        claim_result(&call, body);
    else
        claim_call(&call, &verdict, body);
    AUTO_FREE char *line = json_text(body);
    check_is_unicode(line);
}
