#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/preview.h"
#include "explain/explanation.h"

#define STATUS_BAD_QUESTION 2

static int answer_one(const struct predictor *predictor, const struct invocation *invocation)
{
    const char *op = operand(invocation, 0);
    size_t count = invocation->operands.count;
    if (count < 2 || (count > 2 && !text_equal(op, "exec")))
        return fail(EINVAL, "ask one of: read PATH, write PATH, exec -- COMMAND..., connect HOST:PORT");
    AUTO_JSON cJSON *question = json_object();
    json_set_string(question, "op", op);
    json_set_string(question, "target", operand(invocation, 1));
    json_set_strings(question, "argv", invocation->operands.items + 1, count - 1);
    AUTO_JSON cJSON *answer = NULL;
    TRY(explanation_for(predictor, question, &answer));
    if (has_flag(invocation, "json"))
        json_print(answer);
    else
        explanation_print(answer);
    return !text_equal(json_string(answer, "verdict", ""), "allow");
}

// A bad question is answered too, so that the nth answer is always to the nth question.
static bool answer_line(const struct predictor *predictor, const char *line, size_t number)
{
    AUTO_JSON cJSON *question = cJSON_ParseWithOpts(line, NULL, true);
    AUTO_JSON cJSON *answer = NULL;
    int result = cJSON_IsObject(question) ? explanation_for(predictor, question, &answer)
                                          : fail(EINVAL, "not a JSON object");
    if (result < 0) {
        answer = json_object();
        json_set_string(answer, "error", error_message());
        say("line %zu: %s", number, error_message());
    }
    json_print(answer);
    fflush(stdout);
    return result == 0;
}

static int answer_all(const struct predictor *predictor)
{
    AUTO_FREE char *line = NULL;
    bool all_made_sense = true;
    for (size_t capacity = 0, number = 1; getline(&line, &capacity, stdin) >= 0; number++)
        if (line[strspn(line, " \t\r\n")])
            all_made_sense &= answer_line(predictor, line, number);
    if (ferror(stdin))
        return fail_errno("cannot read the questions");
    return all_made_sense ? 0 : STATUS_BAD_QUESTION;
}

static int explain(const struct invocation *invocation)
{
    bool is_batch = has_flag(invocation, "batch");
    if (is_batch && invocation->operands.count)
        return fail(EINVAL, "--batch takes its questions from standard input, and no arguments");
    AUTO_PLAN struct plan plan = {.context.uses_saved = true};
    TRY(preview_plan(flag_value(invocation, "policy"), flag_value(invocation, "workspace"), &plan));
    AUTO_FREE char *directory = plan_start_directory(&plan);
    struct predictor predictor = {&plan, directory};
    return is_batch ? answer_all(&predictor) : answer_one(&predictor, invocation);
}

const struct command command_explain = {
    .name = "explain",
    .operands = "read|write PATH | exec -- COMMAND... | connect HOST:PORT|unix:PATH",
    .summary = "Show the verdict and rule for one action",
    .about = "Shows the verdict that the action would get in a sandbox that `picket run` started in this "
             "directory, including the host's ceiling. It needs no root and no daemon, runs nothing and "
             "makes no DNS query.\nExits with 0 if the action is allowed, 1 if it is denied, and 2 if the "
             "policy or the query is invalid.",
    .flags =
        FLAGS({"policy", "FILE", "the policy; default: a trusted picket.json, or else the built-in defaults"},
              WORKSPACE_FLAG,
              {"batch", NULL,
               "answer each line of standard input, such as {\"op\":\"read\",\"target\":\"/x\"} or "
               "{\"op\":\"exec\",\"argv\":[\"ls\"]}, with a line of JSON; denials do not change the "
               "exit status"},
              JSON_FLAG),
    .examples = EXAMPLES("picket explain read ~/.ssh/id_ed25519",
                         "picket explain --policy picket.json exec -- git push origin main",
                         "picket explain --policy picket.json connect example.com:443"),
    .run = explain,
};
