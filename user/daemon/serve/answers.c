// Listing requests for approval, and answering them.
#include <pwd.h>

#include "base/clock.h"
#include "base/error.h"
#include "daemon/react/approvals.h"
#include "daemon/react/waits.h"
#include "daemon/record/ring.h"
#include "daemon/serve/requests.h"
#include "daemon/state/registry.h"

int request_approvals(struct request *request)
{
    ring_drain();
    cJSON *listing = json_set_array(request->reply.body, "approvals");
    each_sandbox(sandbox) {
        if (!registry_is_visible(sandbox, &request->peer))
            continue;
        vector_each(approval, &sandbox->saved.approvals) {
            cJSON *item = approval_describe(approval);
            json_set_string(item, "sandbox", sandbox->id);
            json_copy_member(item, sandbox->saved.context, "workspace");
            uint64_t deadline_ns = waits_deadline(approval);
            if (deadline_ns) {
                json_set_bool(item, "waiting", true);
                record_set_time(item, "waitsUntil", clock_to_wall(deadline_ns));
            }
            json_append(listing, item);
        }
    }
    return 0;
}

static cJSON *describe_answerer(const struct request *request)
{
    const struct passwd *user = getpwuid(request->peer.uid);
    cJSON *answerer = json_object();
    json_set_count(answerer, "byUid", request->peer.uid);
    json_set_string(answerer, "by", user ? user->pw_name : NULL);
    if (request->peer.uid == 0)
        json_copy_member(answerer, request->message.body, "sudoUser");
    return answerer;
}

static int answer(struct request *request, struct sandbox *sandbox, struct approval *approval)
{
    bool approves = json_is_true(request->message.body, "approve");
    bool is_name = json_member(approval->details, "name");
    if (approval->state != APPROVAL_PENDING && (approves || is_name || approval->state != APPROVAL_APPROVED))
        return fail(EALREADY, "that request is already %s", approval_states[approval->state]);
    if (approves && is_name)
        return fail(EINVAL, "only a grant can allow a name");
    int result =
        (approves ? approval_approve : approval_reject)(sandbox, approval, describe_answerer(request));
    waits_notice_answers(sandbox);
    json_set(request->reply.body, "approval", approval_describe(approval));
    return result;
}

int request_answer(struct request *request)
{
    ring_drain();
    const char *id = json_string(request->message.body, "approval", "");
    each_sandbox(sandbox) {
        struct approval *approval =
            registry_is_visible(sandbox, &request->peer) ? approvals_find(sandbox, id) : NULL;
        if (approval)
            return answer(request, sandbox, approval);
    }
    return fail(ENOENT, "you have no approval request \"%.100s\"; `picket approvals` lists them", id);
}
