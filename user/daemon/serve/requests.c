#include "daemon/serve/requests.h"

#include "base/error.h"
#include "base/locations.h"
#include "base/text.h"
#include "daemon/record/verdicts.h"
#include "daemon/state/registry.h"

enum audience {
    ANYONE, // Also from inside a sandbox, about that sandbox.
    OUTSIDERS,
    ROOT,
};

// What a request has to name.
enum subject {
    NO_SANDBOX,
    ANY_SANDBOX,
    RUNNING_SANDBOX, // One that is not ending.
};

static const struct handler {
    const char *op;
    enum audience audience;
    enum subject subject;
    int (*handle)(struct request *request);
} handlers[] = {
    {"describe", ANYONE, ANY_SANDBOX, request_describe},
    {"log", ANYONE, NO_SANDBOX, request_log},
    {"approvals", ANYONE, NO_SANDBOX, request_approvals},
    {"status", OUTSIDERS, NO_SANDBOX, request_status},
    {"list", OUTSIDERS, NO_SANDBOX, request_list},
    {"start", OUTSIDERS, NO_SANDBOX, request_start},
    {"start-cache", OUTSIDERS, NO_SANDBOX, request_start_cache},
    {"finish", OUTSIDERS, NO_SANDBOX, request_finish},
    {"stop", OUTSIDERS, ANY_SANDBOX, request_stop},
    {"reload", OUTSIDERS, ANY_SANDBOX, request_reload},
    {"answer", OUTSIDERS, NO_SANDBOX, request_answer},
    {"metrics", OUTSIDERS, NO_SANDBOX, request_metrics},
    {"thaw", OUTSIDERS, ANY_SANDBOX, request_thaw},
    {"tool-rules", ANYONE, RUNNING_SANDBOX, request_tool_rules},
    {"tool-call", ANYONE, RUNNING_SANDBOX, request_tool_call},
    {"tool-result", ANYONE, RUNNING_SANDBOX, request_tool_result},
    {"attach", ROOT, NO_SANDBOX, request_attach},
    {"detach", ROOT, ANY_SANDBOX, request_detach},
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

static int call(const struct handler *handler, struct request *request)
{
    if (request->peer.inside && handler->audience != ANYONE)
        return refuse_insider(&request->peer);
    if (request->peer.uid != 0 && handler->audience == ROOT)
        return fail(EPERM, "only root can %s", handler->op);
    if (handler->subject != NO_SANDBOX && !(request->sandbox = registry_requested(request)))
        return -ENOENT;
    if (handler->subject == RUNNING_SANDBOX && request->sandbox->is_ending)
        return fail(ENOENT, "sandbox %s is ending", request->sandbox->id);
    int result = handler->handle(request);
    AUTO_FREE char *cause = copy_string(error_message());
    journal_flush();
    return result < 0 ? fail(-result, "%s", cause) : 0;
}

int requests_handle(struct request *request)
{
    const cJSON *body = request->message.body;
    if (json_count(body, "protocol", 0) != PROTOCOL_VERSION)
        return fail(EPROTO, "the daemon speaks protocol %d; restart it after an upgrade", PROTOCOL_VERSION);
    const char *op = json_string(body, "op", "");
    for (size_t index = 0; index < ARRAY_LENGTH(handlers); index++)
        if (text_equal(handlers[index].op, op))
            return call(&handlers[index], request);
    return fail(EPROTO, "unknown request \"%.100s\"", op);
}
