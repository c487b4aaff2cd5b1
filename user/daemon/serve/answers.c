// Listing requests for approval, and answering them.
#include <bpf/bpf.h>
#include <pwd.h>

#include "base/error.h"
#include "base/text.h"
#include "daemon/react/approvals.h"
#include "daemon/record/notes.h"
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
            json_append(listing, item);
        }
    }
    return 0;
}

static void set_answer(const struct request *request, struct approval *approval, enum approval_state state)
{
    const struct passwd *user = getpwuid(request->peer.uid);
    approval->state = state;
    json_set_count(approval->details, "byUid", request->peer.uid);
    json_set_string(approval->details, "by", user ? user->pw_name : NULL);
    if (request->peer.uid == 0)
        json_copy_member(approval->details, request->message.body, "sudoUser");
}

// No later daemon hands it to the kernel, as it could not tell whether it has been used. The command asks
// again.
static int approve(const struct request *request, struct sandbox *sandbox, struct approval *approval)
{
    AUTO_JSON cJSON *unanswered = json_copy(approval->details);
    set_answer(request, approval, APPROVAL_APPROVED);
    int result = note_commit_change(sandbox, NOTE_APPROVE, approval_describe(approval));
    if (result < 0) {
        cJSON_Delete(approval->details);
        approval->details = TAKE(unanswered);
        approval->state = APPROVAL_PENDING;
        return result;
    }
    if (bpf_map_update_elem(picketd.kernel.maps[MAP_APPROVALS], &approval->key, &sandbox->shared->serial,
                            BPF_ANY) < 0)
        return errno == E2BIG
                   ? fail(ENOSPC, "the host's limit of %d unused approvals is reached", PK_MAX_APPROVALS)
                   : fail_errno("cannot hand the approval to the kernel; have the command ask again");
    return 0;
}

// It is taken back first, so that the log never calls rejected what can still run.
static int reject(const struct request *request, struct sandbox *sandbox, struct approval *approval)
{
    approval_revoke(approval);
    set_answer(request, approval, APPROVAL_REJECTED);
    note_announce(sandbox, NOTE_REJECT, approval_describe(approval));
    return registry_save(sandbox);
}

static int answer(struct request *request, struct sandbox *sandbox, struct approval *approval)
{
    bool approves = json_is_true(request->message.body, "approve");
    if (approval->state != APPROVAL_PENDING && (approves || approval->state != APPROVAL_APPROVED))
        return fail(EALREADY, "that request is already %s", approval_states[approval->state]);
    TRY((approves ? approve : reject)(request, sandbox, approval));
    json_set(request->reply.body, "approval", approval_describe(approval));
    return 0;
}

int request_answer(struct request *request)
{
    ring_drain();
    const char *id = json_string(request->message.body, "approval", "");
    each_sandbox(sandbox)
        vector_each(approval, &sandbox->saved.approvals)
            if (registry_is_visible(sandbox, &request->peer) && text_equal(approval->id, id))
                return answer(request, sandbox, approval);
    return fail(ENOENT, "you have no approval request \"%.100s\"; `picket approvals` lists them", id);
}
