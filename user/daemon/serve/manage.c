// Changing and ending live sandboxes.
#include <string.h>

#include "base/error.h"
#include "daemon/react/lifecycle.h"
#include "daemon/react/waits.h"
#include "daemon/react/watchdog.h"
#include "daemon/record/harvest.h"
#include "daemon/record/notes.h"
#include "daemon/record/ring.h"
#include "daemon/serve/requests.h"
#include "daemon/state/generations.h"
#include "daemon/state/limits.h"
#include "daemon/state/names.h"
#include "daemon/state/registry.h"

static int end(struct request *request, struct sandbox *sandbox, enum end_reason reason)
{
    memcpy(request->awaited, sandbox->id, sizeof request->awaited);
    lifecycle_end(sandbox, reason);
    return 0;
}

// From the launcher. The sandbox may have ended already, by `stop` or by expiry.
int request_finish(struct request *request)
{
    struct sandbox *sandbox = registry_requested(request);
    if (!sandbox)
        return 0;
    if (sandbox->shared->launcher_pid != (__u32)request->peer.pid)
        return fail(EPERM, "only its launcher can finish a sandbox");
    sandbox->saved.status = json_count(request->message.body, "status", sandbox->saved.status);
    return end(request, sandbox, END_EXITED);
}

int request_stop(struct request *request)
{
    return end(request, request->sandbox, END_STOPPED);
}

int request_detach(struct request *request)
{
    struct sandbox *sandbox = request->sandbox;
    if (!sandbox->saved.is_attached)
        return fail(EINVAL, "%s was started by `run`, and cannot be set free; end it with `picket stop`",
                    sandbox->id);
    if (!sandbox->is_ending) {
        cJSON *members = json_object();
        json_set_count(members, "byUid", request->peer.uid);
        sandbox->saved.end_reason = END_DETACHED;
        int result = note_commit_change(sandbox, NOTE_DETACH, members);
        sandbox->saved.end_reason = END_NONE;
        TRY(result);
    }
    return end(request, sandbox, END_DETACHED);
}

int request_thaw(struct request *request)
{
    ring_drain();
    struct sandbox *sandbox = request->sandbox;
    if (!sandbox->shared->tripped)
        return fail(EINVAL, "sandbox %s is not frozen", sandbox->id);
    if (sandbox->is_ending || (sandbox_is_killed(sandbox) && !sandbox->saved.is_attached))
        return fail(ESRCH, "sandbox %s is ending", sandbox->id);
    TRY(watchdog_check());
    harvest_counts(sandbox);
    cJSON *members = json_object();
    json_set_count(members, "byUid", request->peer.uid);
    TRY(note_commit(sandbox, NOTE_THAW, members));
    sandbox_untrip(sandbox);
    json_set_string(request->reply.body, "id", sandbox->id);
    return 0;
}

cJSON *describe_policy(const struct sandbox *sandbox)
{
    cJSON *members = json_object();
    saved_describe(&sandbox->saved, members,
                   STRINGS("generation", "policyHash", "policyFile", "policy", "profiles", "ceiling", "fleet",
                           "context", "limits"));
    json_section(members, "limits");
    json_set_string(members, "mode", sandbox->saved.audits ? "audit" : "enforce");
    return members;
}

void describe_host(const struct request *request, const struct sandbox *sandbox, cJSON *members)
{
    // Moved, as they are most of a request.
    cJSON *facts = cJSON_DetachItemFromObjectCaseSensitive(request->message.body, "facts");
    if (facts)
        json_set(members, "facts", facts);
    json_copy_member(members, request->message.body, "hostProfiles");
    saved_describe(&sandbox->saved, members, STRINGS("ceilingHost", "fleet"));
}

static int log_change(const struct request *request, struct sandbox *sandbox)
{
    const cJSON *body = request->message.body, *grant = json_member(body, "grant");
    cJSON *members = grant ? json_object() : describe_policy(sandbox);
    if (grant) {
        json_copy_members(members, grant, STRINGS("kind", "target", "until", "source"));
        saved_describe(&sandbox->saved, members, STRINGS("ceiling"));
    }
    // A saved grant changes the context.
    if (grant && json_member(body, "context"))
        saved_describe(&sandbox->saved, members, STRINGS("context"));
    if (!grant && json_member(body, "revoked")) {
        json_copy_member(members, body, "revoked");
        saved_describe(&sandbox->saved, members, STRINGS("grants"));
    }
    describe_host(request, sandbox, members);
    json_set_count(members, "byUid", request->peer.uid);
    return note_commit_change(sandbox, grant ? NOTE_GRANT : NOTE_RELOAD, members);
}

static void swap(struct saved *one, struct saved *other)
{
    struct saved first = *one;
    *one = *other;
    *other = first;
}

// Logged and saved before the switch, which the next daemon makes if this one is killed in between.
// Leaves the state that is no longer wanted in *next.
static int replace_state(const struct request *request, struct sandbox *sandbox, struct saved *next)
{
    TRY(limits_plan(sandbox, next));
    swap(&sandbox->saved, next);
    int result = log_change(request, sandbox);
    if (result < 0)
        swap(&sandbox->saved, next);
    return result;
}

// They were verified at the start, and no mount has changed since. A request may repeat one of these keys, or
// bring one that the start left out.
static void keep_verified_mounts(cJSON *context, const cJSON *verified)
{
    for (const char *const *key = STRINGS("scratch", "kept"); *key; key++) {
        while (json_member(context, *key))
            cJSON_DeleteItemFromObjectCaseSensitive(context, *key);
        json_copy_member(context, verified, *key);
    }
}

// Also serves `allow` and `revoke`: a grant is the same policy compiled with more entries.
int request_reload(struct request *request)
{
    struct sandbox *sandbox = request->sandbox;
    if (sandbox->is_ending || sandbox_has_expired(sandbox))
        return fail(ESRCH, "sandbox %s has expired or is ending", sandbox->id);
    if (json_count(request->message.body, "generation", -1) != (long long)sandbox->saved.generation)
        return fail(EAGAIN, "the sandbox's policy changed meanwhile; try again");

    // What was judged under the old policy goes into the log ahead of the change. It may alter the state.
    ring_drain();
    AUTO_SAVED struct saved next = {0};
    saved_copy(&next, &sandbox->saved);
    saved_read(&next, request->message.body,
               STRINGS("policy", "policyFile", "policyHash", "profiles", "context", "grants"));
    if (!next.is_attached && cJSON_IsObject(next.context))
        keep_verified_mounts(next.context, sandbox->saved.context);
    next.generation++;
    AUTO_FREE char *root = registry_root(sandbox);
    TRY(generations_publish(request, &next, root));
    harvest_counts(sandbox);
    int result = replace_state(request, sandbox, &next);
    if (result < 0) {
        generations_discard(&next);
        return result;
    }
    generations_switch(sandbox, next.table_bytes);
    lifecycle_schedule(sandbox);
    names_load_hosts_file(sandbox, root);
    waits_follow_policy(sandbox);
    saved_describe(&sandbox->saved, request->reply.body, STRINGS("generation"));
    if (limits_settle(sandbox) < 0)
        return fail(EIO, "the new policy is in force, but not all of its limits: %s", error_message());
    return 0;
}
