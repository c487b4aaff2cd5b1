#include "launch/notices.h"

#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "control/client.h"
#include "event/action.h"
#include "event/reader.h"
#include "host/process.h"
#include "remedy/alert.h"

void notices_add_alert(struct notices *notices, const cJSON *alert)
{
    vector_push(&notices->alerts, json_copy(alert));
}

// The request as the daemon now lists it, if it is still unanswered. `reply` owns it.
static const cJSON *find_pending(const cJSON *alert, struct message *reply)
{
    const char *id = json_string(json_member(alert, "event"), "approval", "");
    if (!client_daemon_is_up() || client_ask("approvals", NULL, reply) < 0)
        return NULL;
    json_each(request, json_member(reply->body, "approvals"))
        if (record_has(request, "approval", id) && record_has(request, "state", "pending"))
            return request;
    return NULL;
}

// The sandbox can print the same, so this offers nothing to answer or to paste but where to look.
static void show_request(const cJSON *alert)
{
    AUTO_FREE char *action = alert_describe_action(json_member(alert, "event"));
    if (process_is_in_vm()) {
        say("%s needs approval, which cannot be given under --vm", action);
        return;
    }
    AUTO_MESSAGE struct message reply = {0};
    const cJSON *request = find_pending(alert, &reply);
    if (request)
        say("%s %s approval; see `picket approvals --follow` in another terminal", action,
            json_is_true(request, "waiting") ? "waits for" : "was denied, as it needs");
}

// A frozen program never hands the terminal back, and would seem to hang for no reason.
static bool has_frozen_sandbox(const cJSON *alert)
{
    return !process_is_in_vm() && (record_is(alert, "alert", "enforcement") ||
                                   record_has(json_member(alert, "event"), "response", "freeze"));
}

// The summary at the end names the commands that went without approval.
static void release(struct notices *notices, bool is_live)
{
    vector_each(alert, &notices->alerts) {
        if (!record_is(*alert, "alert", "approval"))
            alert_print(*alert, false);
        else if (is_live)
            show_request(*alert);
    }
    vector_each(line, &notices->lines)
        say("%s", *line);
    notices_free(notices);
}

void notices_show(struct notices *notices)
{
    if (!notices_are_held(notices))
        return;
    if (!stderr_is_taken()) {
        release(notices, true);
        return;
    }
    size_t kept = 0;
    vector_each(alert, &notices->alerts) {
        if (has_frozen_sandbox(*alert)) {
            alert_print(*alert, true);
            json_free(alert);
        } else {
            notices->alerts.items[kept++] = *alert;
        }
    }
    notices->alerts.count = kept;
}

void notices_finish(struct notices *notices)
{
    release(notices, false);
}

void notices_free(struct notices *notices)
{
    vector_each(alert, &notices->alerts)
        json_free(alert);
    free(notices->alerts.items);
    strings_free(&notices->lines);
    *notices = (struct notices){0};
}
