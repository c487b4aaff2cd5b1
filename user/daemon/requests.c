#include "daemon/requests.h"

#include "base/error.h"
#include "base/text.h"
#include "daemon/approvals.h"
#include "daemon/journal.h"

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
    {"describe", ANYONE, request_describe},   {"log", ANYONE, request_log},
    {"approvals", ANYONE, request_approvals}, {"status", OUTSIDERS, request_status},
    {"list", OUTSIDERS, request_list},        {"start", OUTSIDERS, request_start},
    {"finish", OUTSIDERS, request_finish},    {"stop", OUTSIDERS, request_stop},
    {"reload", OUTSIDERS, request_reload},    {"answer", OUTSIDERS, request_answer},
    {"attach", ROOT, request_attach},         {"detach", ROOT, request_detach},
};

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
            return fail(EPERM, "inside a sandbox, only `picket why` works");
        if (request->peer.uid != 0 && handlers[index].audience == ROOT)
            return fail(EPERM, "only root can %s", op);
        int result = handlers[index].handle(request);
        AUTO_FREE char *cause = copy_string(error_message());
        journal_flush();
        return result < 0 ? fail(-result, "%s", cause) : 0;
    }
    return fail(EPROTO, "unknown request \"%.100s\"", op);
}
