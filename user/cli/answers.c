#include "cli/answers.h"

#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/grants.h"
#include "control/client.h"
#include "event/action.h"
#include "event/redact.h"

// A look-up names no port and no connection, so that is the nearest to once.
#define NAME_ONCE_MS 60000

int answers_list(struct message *reply, bool reveals)
{
    TRY(client_require_outside());
    TRY(client_ask("approvals", NULL, reply));
    json_each(request, json_member(reply->body, "approvals"))
        if (!reveals)
            redact_record(request);
    return 0;
}

const cJSON *answers_find(const struct message *reply, const char *id)
{
    json_each(request, json_member(reply->body, "approvals"))
        if (text_equal(json_string(request, "approval", ""), id))
            return request;
    return NULL;
}

void answers_print_request(const cJSON *request)
{
    print_styled(stdout, STYLE_BOLD, "%s", json_string(request, "approval", ""));
    print_line(stdout, "  %s, from sandbox %s at %.19sZ (%s)",
               json_is_true(request, "waiting") ? "waiting" : json_string(request, "state", ""),
               json_string(request, "sandbox", ""), json_string(request, "requested", ""),
               json_string(request, "rule", ""));
    if (json_member(request, "name")) {
        print_line(stdout, "    reach      %s, on any port", json_string(request, "name", ""));
        print_line(stdout, "    program    %s", json_string(request, "exe", "unknown"));
        print_line(stdout, "    workspace  %s", json_string(request, "workspace", ""));
        return;
    }
    AUTO_FREE char *line = json_command_line(request, "argv");
    print_line(stdout, "    command    %s", line);
    if (json_is_true(request, "redacted"))
        print_line(stdout, "               (`picket approvals --reveal` shows what is redacted)");
    print_line(stdout, "    program    %s", json_string(request, "target", ""));
    print_line(stdout, "    directory  %s", json_string(request, "cwd", ""));
}

const char *answers_limit(const cJSON *request)
{
    if (text_starts_with(json_string(request, "rule", ""), "ceiling:"))
        return "the host's ceiling asks each time";
    AUTO_JSON cJSON *redacted = json_copy(request);
    redact_record(redacted);
    return json_is_true(redacted, "redacted") ? "a grant would keep its credential" : NULL;
}

static int tell_daemon(const cJSON *request, bool approves)
{
    AUTO_MESSAGE struct message message = message_request("answer");
    AUTO_MESSAGE struct message reply = {0};
    json_copy_member(message.body, request, "approval");
    json_set_bool(message.body, "approve", approves);
    json_set_string(message.body, "sudoUser", getenv("SUDO_USER"));
    return client_call(&message, &reply);
}

// The daemon then finds that the grant answers the request.
static int grant(const cJSON *request, enum answer answer)
{
    const char *sandbox = json_string(request, "sandbox", ""), *state = json_string(request, "state", "");
    if (!text_equal(state, "pending"))
        return fail(EALREADY, "that request is already %s", state);
    bool is_name = json_member(request, "name");
    const struct grant_kind *kind = &grant_kinds[is_name ? GRANT_CONNECT : GRANT_APPROVE];
    AUTO_FREE char *entry = is_name ? json_raw_string(request, "name") : action_exact_command(request);
    if (answer == ANSWER_ONCE)
        return grants_give_briefly(sandbox, kind, entry, NAME_ONCE_MS);
    return grants_give(sandbox, kind, entry, answer == ANSWER_FOR_RUN ? GRANT_FOR_RUN : GRANT_FOR_GOOD);
}

int answers_give(const cJSON *request, enum answer answer)
{
    const char *name = json_string(request, "name", NULL);
    bool is_grant = answer != ANSWER_NO && (name || answer != ANSWER_ONCE);
    TRY(is_grant ? grant(request, answer) : tell_daemon(request, answer == ANSWER_ONCE));
    static const char *const spans[] = {"for a minute", "for this run", "for good"};
    AUTO_JSON cJSON *redacted = json_copy(request);
    redact_record(redacted);
    AUTO_FREE char *subject = action_subject(redacted);
    if (is_grant)
        print_line(stdout, "allowed %s %s", subject, spans[answer]);
    else if (name)
        print_line(stdout, "rejected %s for this run", name);
    else
        print_line(stdout, "%s %s in %s", answer == ANSWER_ONCE ? "approved one run of" : "rejected", subject,
                   json_string(request, "cwd", ""));
    return 0;
}
