// approvals, approve and reject.
#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/command.h"
#include "control/client.h"
#include "event/redact.h"

static void print_request(const cJSON *request)
{
    AUTO_FREE char *line = json_command_line(request, "argv");
    print_styled(stdout, STYLE_BOLD, "%s", json_string(request, "approval", ""));
    print_line(stdout, "  %s, from sandbox %s at %.19sZ (%s)", json_string(request, "state", ""),
               json_string(request, "sandbox", ""), json_string(request, "requested", ""),
               json_string(request, "rule", ""));
    print_line(stdout, "    command    %s", line);
    if (json_is_true(request, "redacted"))
        print_line(stdout, "               (`picket approvals --reveal` shows what is redacted)");
    print_line(stdout, "    program    %s", json_string(request, "target", ""));
    print_line(stdout, "    directory  %s", json_string(request, "cwd", ""));
}

static int approvals(const struct invocation *invocation)
{
    TRY(client_require_outside());
    AUTO_MESSAGE struct message reply = {0};
    TRY(client_ask("approvals", NULL, &reply));
    AUTO_JSON cJSON *shown = json_array();
    json_each(request, json_member(reply.body, "approvals")) {
        if (!has_flag(invocation, "reveal"))
            redact_record(request);
        if (has_flag(invocation, "all") || text_equal(json_string(request, "state", ""), "pending"))
            cJSON_AddItemReferenceToArray(shown, request);
    }
    if (has_flag(invocation, "json")) {
        json_print(shown);
        return 0;
    }
    json_each(request, shown)
        print_request(request);
    if (!shown->child)
        puts("no request is waiting");
    return 0;
}

static int answer(const char *id, bool approves)
{
    AUTO_MESSAGE struct message request = message_request("answer");
    AUTO_MESSAGE struct message reply = {0};
    json_set_string(request.body, "approval", id);
    json_set_bool(request.body, "approve", approves);
    json_set_string(request.body, "sudoUser", getenv("SUDO_USER"));
    TRY(client_call(&request, &reply));
    cJSON *answered = json_member(reply.body, "approval");
    redact_record(answered);
    AUTO_FREE char *line = json_command_line(answered, "argv");
    print_line(stdout, "%s %s in %s", approves ? "approved one run of" : "rejected", line,
               json_string(answered, "cwd", ""));
    return 0;
}

static int approve(const struct invocation *invocation)
{
    return answer(operand(invocation, 0), true);
}

static int reject(const struct invocation *invocation)
{
    return answer(operand(invocation, 0), false);
}

const struct command command_approvals = {
    .name = "approvals",
    .operands = "",
    .summary = "List commands that are waiting for approval",
    .about = "A command that the policy marks \"requires-approval\" is denied, and creates a request. "
             "Requests end with their sandbox.",
    .flags = FLAGS({"all", NULL, "also list approved, used and rejected requests"},
                   {"reveal", NULL, "show command lines without redacting credentials"}, JSON_FLAG),
    .examples = EXAMPLES("picket approvals", "picket approvals --json | jq -r '.[].approval'"),
    .run = approvals,
};

const struct command command_approve = {
    .name = "approve",
    .operands = "REQUEST",
    .summary = "Allow one run of a command that is waiting for approval",
    .about = "The sandbox can then run that program once, with exactly those arguments and in that "
             "directory. Every other rule still applies. The log records who approved. This does not work "
             "from inside a sandbox.",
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
