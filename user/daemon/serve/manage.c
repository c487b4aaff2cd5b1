// Changing and ending live sandboxes.
#include <string.h>

#include "base/error.h"
#include "daemon/react/lifecycle.h"
#include "daemon/react/watchdog.h"
#include "daemon/record/harvest.h"
#include "daemon/record/notes.h"
#include "daemon/record/ring.h"
#include "daemon/serve/requests.h"
#include "daemon/state/generations.h"
#include "daemon/state/limits.h"
#include "daemon/state/names.h"
#include "daemon/state/registry.h"

static int end(struct request *request, struct sandbox *sandbox, const char *reason)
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
    if (json_count(request->message.body, "status", -1) >= 0)
        json_copy_member(sandbox->record, request->message.body, "status");
    return end(request, sandbox, "exited");
}

int request_stop(struct request *request)
{
    struct sandbox *sandbox = registry_requested(request);
    return sandbox ? end(request, sandbox, "stopped") : -ENOENT;
}

int request_detach(struct request *request)
{
    struct sandbox *sandbox = registry_requested(request);
    if (!sandbox)
        return -ENOENT;
    if (!sandbox->is_attached)
        return fail(EINVAL, "%s was started by `run`, and cannot be set free; end it with `picket stop`",
                    sandbox->id);
    if (!sandbox->is_ending) {
        cJSON *members = json_object();
        json_set_count(members, "byUid", request->peer.uid);
        json_set_string(sandbox->record, "endReason", "detached");
        int result = note_commit_change(sandbox, NOTE_DETACH, members);
        cJSON_DeleteItemFromObjectCaseSensitive(sandbox->record, "endReason");
        TRY(result);
    }
    return end(request, sandbox, "detached");
}

int request_thaw(struct request *request)
{
    ring_drain();
    struct sandbox *sandbox = registry_requested(request);
    if (!sandbox)
        return -ENOENT;
    if (!sandbox->shared->tripped)
        return fail(EINVAL, "sandbox %s is not frozen", sandbox->id);
    if (sandbox->is_ending || (sandbox_is_killed(sandbox) && !sandbox->is_attached))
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
    static const char *const copied[] = {"generation", "policyHash", "policyFile", "policy", "profiles",
                                         "ceiling",    "fleet",      "context",    "limits"};
    cJSON *members = json_object();
    for (size_t index = 0; index < ARRAY_LENGTH(copied); index++)
        json_copy_member(members, sandbox->record, copied[index]);
    json_set_string(members, "mode",
                    json_is_true(json_member(sandbox->record, "context"), "audits") ? "audit" : "enforce");
    return members;
}

void describe_host(const struct request *request, const struct sandbox *sandbox, cJSON *members)
{
    // Moved, as they are most of a request.
    cJSON *facts = cJSON_DetachItemFromObjectCaseSensitive(request->message.body, "facts");
    if (facts)
        json_set(members, "facts", facts);
    json_copy_member(members, request->message.body, "hostProfiles");
    json_copy_member(members, sandbox->record, "ceilingHost");
    json_copy_member(members, sandbox->record, "fleet");
}

static int log_change(const struct request *request, struct sandbox *sandbox)
{
    const cJSON *grant = json_member(request->message.body, "grant");
    cJSON *members = grant ? json_object() : describe_policy(sandbox);
    if (grant) {
        json_copy_member(members, grant, "kind");
        json_copy_member(members, grant, "target");
        json_copy_member(members, grant, "until");
        json_copy_member(members, sandbox->record, "ceiling");
    }
    describe_host(request, sandbox, members);
    json_set_count(members, "byUid", request->peer.uid);
    return note_commit_change(sandbox, grant ? NOTE_GRANT : NOTE_RELOAD, members);
}

// Logged and saved before the switch, which the next daemon makes if this one is killed in between.
// Leaves the record that is no longer wanted in *record.
static int replace_record(const struct request *request, struct sandbox *sandbox, cJSON **record)
{
    TRY(limits_plan(sandbox, *record));
    cJSON *before = sandbox->record;
    sandbox->record = *record;
    int result = log_change(request, sandbox);
    if (result < 0)
        sandbox->record = before;
    else
        *record = before;
    return result;
}

// Also serves `allow`: a grant is the same policy compiled with more entries.
int request_reload(struct request *request)
{
    static const char *const replaced[] = {"policy",   "policyFile", "policyHash",
                                           "profiles", "context",    "grants"};
    struct sandbox *sandbox = registry_requested(request);
    if (!sandbox)
        return -ENOENT;
    if (sandbox->is_ending || sandbox_has_expired(sandbox))
        return fail(ESRCH, "sandbox %s has expired or is ending", sandbox->id);
    long long generation = json_count(sandbox->record, "generation", 0);
    if (json_count(request->message.body, "generation", -1) != generation)
        return fail(EAGAIN, "the sandbox's policy changed meanwhile; try again");

    // What was judged under the old policy goes into the log ahead of the change. It may alter the record.
    ring_drain();
    AUTO_JSON cJSON *record = must(cJSON_Duplicate(sandbox->record, true));
    for (size_t index = 0; index < ARRAY_LENGTH(replaced); index++)
        json_copy_member(record, request->message.body, replaced[index]);
    // These were verified at the start, and no mount has changed since.
    const cJSON *verified = json_member(sandbox->record, "context");
    if (!sandbox->is_attached && cJSON_IsObject(json_member(record, "context"))) {
        json_copy_member(json_member(record, "context"), verified, "scratch");
        json_copy_member(json_member(record, "context"), verified, "kept");
    }
    json_set_count(record, "generation", generation + 1);
    AUTO_FREE char *root = registry_root(sandbox);
    struct published published;
    TRY(generations_publish(request, record, root, sandbox->table_bytes, &published));
    harvest_counts(sandbox);
    int result = replace_record(request, sandbox, &record);
    if (result < 0) {
        generations_discard(&published, sandbox->owner);
        return result;
    }
    generations_switch(sandbox);
    lifecycle_schedule(sandbox);
    names_load_hosts_file(sandbox, root);
    json_copy_member(request->reply.body, sandbox->record, "generation");
    if (limits_settle(sandbox) < 0)
        return fail(EIO, "the new policy is in force, but not all of its limits: %s", error_message());
    return 0;
}
