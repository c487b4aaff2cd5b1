#include "daemon/serve/requests.h"

#include "base/error.h"
#include "base/locations.h"
#include "base/text.h"
#include "daemon/record/verdicts.h"

enum audience {
    ANYONE, // Also from inside a sandbox, about that sandbox.
    OUTSIDERS,
    ROOT,
};

static const struct {
    const char *op;
    enum audience audience;
    int (*handle)(struct request *request);
} handlers[] = {
    {"describe", ANYONE, request_describe},
    {"log", ANYONE, request_log},
    {"approvals", ANYONE, request_approvals},
    {"status", OUTSIDERS, request_status},
    {"list", OUTSIDERS, request_list},
    {"start", OUTSIDERS, request_start},
    {"start-cache", OUTSIDERS, request_start_cache},
    {"finish", OUTSIDERS, request_finish},
    {"stop", OUTSIDERS, request_stop},
    {"reload", OUTSIDERS, request_reload},
    {"answer", OUTSIDERS, request_answer},
    {"metrics", OUTSIDERS, request_metrics},
    {"thaw", OUTSIDERS, request_thaw},
    {"tool-rules", ANYONE, request_tool_rules},
    {"tool-call", ANYONE, request_tool_call},
    {"tool-result", ANYONE, request_tool_result},
    {"attach", ROOT, request_attach},
    {"detach", ROOT, request_detach},
};

// The kernel never sees this denial, so it is logged here, as the attempt on the control socket that it is.
static int refuse_insider(const struct peer *peer)
{
    struct action action = {.head = {.op = PK_OP_CONNECT,
                                     .class = PK_PRIVILEGE_DENIED,
                                     .rule = PK_RULE_SELF_PROTECTION,
                                     .flags = PK_EVENT_UNIX | PK_EVENT_NO_PROCESS}};
    action_set_text(&action, PK_TEXT_TARGET, CONTROL_SOCKET);
    verdicts_add_refusal(peer->inside, &action);
    return fail(EPERM, INSIDE_REFUSAL);
}

int requests_handle(struct request *request)
{
    const cJSON *body = request->message.body;
    if (json_count(body, "protocol", 0) != PROTOCOL_VERSION)
        return fail(EPROTO, "the daemon speaks protocol %d; restart it after an upgrade", PROTOCOL_VERSION);
    const char *op = json_string(body, "op", "");
    for (size_t index = 0; index < ARRAY_LENGTH(handlers); index++) {
        if (!text_equal(handlers[index].op, op))
            continue;
        if (request->peer.inside && handlers[index].audience != ANYONE)
            return refuse_insider(&request->peer);
        if (request->peer.uid != 0 && handlers[index].audience == ROOT)
            return fail(EPERM, "only root can %s", op);
        int result = handlers[index].handle(request);
        AUTO_FREE char *cause = copy_string(error_message());
        journal_flush();
        return result < 0 ? fail(-result, "%s", cause) : 0;
    }
    return fail(EPROTO, "unknown request \"%.100s\"", op);
}
