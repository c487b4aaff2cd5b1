// approvals, approve and reject.
#include "base/error.h"
#include "cli/answers.h"
#include "cli/command.h"
#include "cli/grants.h"

static int approvals(const struct invocation *invocation)
{
    if (has_flag(invocation, "follow") && (has_flag(invocation, "json") || has_flag(invocation, "all")))
        return fail(EINVAL, "--follow asks about pending requests, so it takes neither --json nor --all");
    if (has_flag(invocation, "follow"))
        return answers_follow(has_flag(invocation, "reveal"));
    AUTO_MESSAGE struct message reply = {0};
    TRY(answers_list(&reply, has_flag(invocation, "reveal")));
    AUTO_JSON cJSON *shown = json_array();
    json_each(request, json_member(reply.body, "approvals"))
        if (has_flag(invocation, "all") || text_equal(json_string(request, "state", ""), "pending"))
            cJSON_AddItemReferenceToArray(shown, request);
    if (has_flag(invocation, "json")) {
        json_print(shown);
        return 0;
    }
    json_each(request, shown)
        answers_print_request(request);
    if (!shown->child)
        puts("no request is waiting");
    return 0;
}

static int answer(const char *id, enum answer given)
{
    TRY(grants_require_outside());
    AUTO_MESSAGE struct message reply = {0};
    TRY(answers_list(&reply, false));
    const cJSON *request = answers_find(&reply, id);
    return request
               ? answers_give(request, given)
               : fail(ENOENT, "you have no approval request \"%.100s\"; `picket approvals` lists them", id);
}

static int approve(const struct invocation *invocation)
{
    return answer(operand(invocation, 0), ANSWER_ONCE);
}

static int reject(const struct invocation *invocation)
{
    return answer(operand(invocation, 0), ANSWER_NO);
}

const struct command command_approvals = {
    .name = "approvals",
    .operands = "",
    .summary = "List requests for approval, or answer them as they come",
    .about = "A command that the policy marks \"requires-approval\" is denied, and creates a request. "
             "Under `run --ask` it waits for the answer instead, and so does the look-up of an unlisted "
             "name. Requests end with their sandbox.\n--follow shows each request, and takes one key: o "
             "allows it once, r for this run, g for good in that workspace, and n refuses. It does not work "
             "in a terminal that a sandbox can draw on.",
    .flags = FLAGS({"follow", NULL, "answer requests as they come"},
                   {"all", NULL, "also list approved, used and rejected requests"},
                   {"reveal", NULL, "show command lines without redacting credentials"}, JSON_FLAG),
    .examples = EXAMPLES("picket approvals", "picket approvals --follow",
                         "picket approvals --json | jq -r '.[].approval'"),
    .run = approvals,
};

const struct command command_approve = {
    .name = "approve",
    .operands = "REQUEST",
    .summary = "Allow one run of a command that is waiting for approval",
    .about = "The sandbox can then run that program once, with exactly those arguments and in that "
             "directory. Every other rule still applies. The log records who approved. This does not work "
             "from inside a sandbox. A name that was asked about is allowed for a minute, on any port.",
    .examples = EXAMPLES("picket approve 7q4k3f9x2m"),
    .run = approve,
};

const struct command command_reject = {
    .name = "reject",
    .operands = "REQUEST",
    .summary = "Reject a request, or withdraw an unused approval",
    .examples = EXAMPLES("picket reject 7q4k3f9x2m"),
    .run = reject,
};
