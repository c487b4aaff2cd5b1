#include "toolcall/check.h"

#include <sys/param.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "control/client.h"
#include "control/records.h"
#include "event/vocabulary.h"
#include "host/process.h"
#include "launch/briefing.h"
#include "policy/ceiling.h"
#include "remedy/denials.h"
#include "toolcall/claim.h"

#define MAX_FEEDBACK_DENIALS 10
#define MAX_ATTEMPTS 5

static int read_call(struct tool_check *check, int input)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = descriptor_read(input, CALL_MAX_BYTES, &text);
    if (result == -EFBIG)
        error_set("it is larger than the limit of %d MiB", CALL_MAX_BYTES >> 20);
    else if (result < 0)
        return fail(-result, "standard input: %s", error_message());
    else
        result = call_parse(text.bytes, text.length, &check->call);
    if (result < 0)
        check->verdict =
            (struct tool_verdict){result == -EFBIG ? PK_ARG_OVERFLOW : PK_SCHEMA_HALLUCINATION,
                                  .rule = copy_string(builtin_rule_name(PK_RULE_UNJUDGEABLE)),
                                  .reason = format_string("the call cannot be read: %s", error_message())};
    return 0;
}

static void judge(struct tool_check *check, struct tool_rules rules)
{
    if (!check->call.args)
        return;
    tool_verdict_free(&check->verdict);
    check->verdict = tools_judge(rules, check->call.name, check->call.args);
}

static int judge_by_file(struct tool_check *check)
{
    AUTO_POLICY struct policy policy = {0};
    AUTO_CEILING struct ceiling ceiling = {0};
    TRY(policy_load(check->policy_file, &policy));
    TRY(ceiling_load_all(&ceiling));
    judge(check, tools_rules_of(&policy, &ceiling, false));
    return 0;
}

struct new_denials {
    struct denials *denials;
    long long until;
};

// The agent has already been told why a call was refused.
static void take_record(const cJSON *record, const char *line, void *context)
{
    struct new_denials *new_denials = context;
    if (json_count(record, "seq", 0) <= new_denials->until && !record_is(record, "tool", NULL) &&
        (record_is(record, "loss", NULL) || text_equal(json_string(record, "verdict", ""), "deny")))
        denials_add(new_denials->denials, record);
}

static void format_feedback(struct tool_check *check, const struct denials *denials)
{
    size_t count = denials->groups.count, first = count - MIN(count, MAX_FEEDBACK_DENIALS), length;
    FILE *words = must(open_memstream(&check->feedback, &length));
    for (size_t index = first; index < count; index++) {
        denial_print(words, &denials->groups.items[index], true);
        json_append(check->denials, denial_to_json(&denials->groups.items[index], true));
    }
    if (first)
        fprintf(words, "picket: and %zu earlier; `picket why --all` lists them\n", first);
    if (denials->lost)
        fprintf(words, "picket: %lld more denials were counted, but their records were lost\n",
                denials->lost);
    fputs("Only someone outside the sandbox can allow or approve these. If the task needs one, do not work "
          "around it: tell the user, and pass on any \"to allow\" command for them to run in another "
          "terminal.\n",
          words);
    fclose(words);
}

static int gather_denials(struct tool_check *check, const cJSON *reply)
{
    AUTO_DENIALS struct denials denials = {.keeps_latest = true};
    struct new_denials new_denials = {&denials, json_count(reply, "until", 0)};
    AUTO_PLACE struct log_place place = {json_raw_string(reply, "id"), json_count(reply, "after", 0),
                                         .skips_bulk = true};
    AUTO_MESSAGE struct message own = {0};
    if (new_denials.until && client_ask("describe", place.sandbox, &own) == 0)
        denials_locate(&denials, place.sandbox, own.body);
    if (new_denials.until)
        TRY(records_visit(&place, false, &(struct log_visitor){take_record, &new_denials}));
    denials_sort(&denials);
    if (denials.groups.count || denials.lost)
        format_feedback(check, &denials);
    return 0;
}

// Returns 1 if the policy changed in between, and nothing was logged.
static int judge_and_log(struct tool_check *check)
{
    AUTO_MESSAGE struct message rules = {0};
    TRY(client_ask("tool-rules", check->sandbox, &rules));
    judge(check, (struct tool_rules){json_member(rules.body, "policy"), json_member(rules.body, "ceiling"),
                                     json_is_true(rules.body, "audits"), json_member(rules.body, "fleet"),
                                     json_member(rules.body, "audited")});
    // A model could add "result" to its own call, so a call that the rules deny is never treated as a result.
    bool is_result = check->call.has_run && !tool_check_refuses(check);
    AUTO_MESSAGE struct message request = message_request(is_result ? "tool-result" : "tool-call");
    AUTO_MESSAGE struct message reply = {0};
    json_set_string(request.body, "sandbox", json_string(rules.body, "id", ""));
    json_copy_member(request.body, rules.body, "tables");
    if (is_result)
        claim_result(&check->call, request.body);
    else
        claim_call(&check->call, &check->verdict, request.body);
    TRY(client_call(&request, &reply));
    if (json_is_true(reply.body, "stale"))
        return 1;
    // The daemon alone knows of a sandbox that has expired or been tripped.
    if (json_member(reply.body, "class")) {
        tool_verdict_free(&check->verdict);
        check->verdict = (struct tool_verdict){class_named(json_string(reply.body, "class", "")),
                                               .rule = json_raw_string(reply.body, "rule"),
                                               .reason = json_raw_string(reply.body, "reason")};
    }
    return gather_denials(check, reply.body);
}

int tool_check_run(struct tool_check *check, int input)
{
    check->denials = json_array();
    TRY(read_call(check, input));
    if (check->policy_file)
        return judge_by_file(check);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        int result = judge_and_log(check);
        if (result <= 0)
            return result;
    }
    return fail(EAGAIN, "the sandbox's policy keeps changing; try again");
}

// The reply names the stretch of the log that holds them. No later result gets them again.
static int take_new_denials(const struct tool_check *check, struct message *reply)
{
    AUTO_MESSAGE struct message request = message_request("tool-result");
    json_set_string(request.body, "sandbox", check->sandbox);
    json_set_bool(request.body, "onlyDenials", true);
    return client_call(&request, reply);
}

int tool_check_explain(struct tool_check *check, int input)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!isatty(input))
        TRY(descriptor_read(input, SIZE_MAX, &text));
    check->call.document = cJSON_ParseWithLength(buffer_text(&text), text.length);
    check->call.hook_event = json_string(check->call.document, "hook_event_name", NULL);
    if (!text_is_any(check->call.hook_event, STRINGS("SessionStart"))) {
        AUTO_MESSAGE struct message reply = {0};
        TRY(take_new_denials(check, &reply));
        check->denials = json_array();
        return gather_denials(check, reply.body);
    }
    // What the agent itself was refused as it started is no result of the model's first call.
    AUTO_MESSAGE struct message dropped = {0};
    if (text_is_any(json_string(check->call.document, "source", NULL), STRINGS("startup", "resume")))
        take_new_denials(check, &dropped);
    AUTO_FREE char *program = process_link(getpid(), "exe");
    check->feedback = briefing_instructions(program);
    return 0;
}
