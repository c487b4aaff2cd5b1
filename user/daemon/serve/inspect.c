// Requests that change nothing.
#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "daemon/react/made_files.h"
#include "daemon/react/metrics.h"
#include "daemon/react/watchdog.h"
#include "daemon/record/harvest.h"
#include "daemon/record/journal.h"
#include "daemon/record/ring.h"
#include "daemon/serve/requests.h"
#include "daemon/state/registry.h"
#include "event/record.h"
#include "host/cgroup.h"
#include "log/pages.h"

int request_status(struct request *request)
{
    json_set_count(request->reply.body, "pid", getpid());
    json_set_count(request->reply.body, "hooks", (long long)picketd.kernel.hook_count);
    json_set_string(request->reply.body, "version", PICKET_VERSION);
    if (journal_check() < 0)
        json_set_string(request->reply.body, "logProblem", error_message());
    TRY(watchdog_check());
    return watchdog_prove();
}

int request_metrics(struct request *request)
{
    metrics_print(&request->reply.payload, &request->peer, request_status(request) == 0);
    return 0;
}

static const char *state_of(const struct sandbox *sandbox, bool is_proven)
{
    if (!is_proven)
        return "unproven";
    if (sandbox->is_ending)
        return "ending";
    if (sandbox->shared->tripped)
        return sandbox_is_killed(sandbox) ? "killed" : "frozen";
    if (sandbox_has_expired(sandbox))
        return "expired";
    return sandbox->saved.audits ? "audit" : "enforcing";
}

static cJSON *summarise(const struct sandbox *sandbox, bool is_proven)
{
    cJSON *summary = json_object();
    json_set_string(summary, "id", sandbox->id);
    json_set_string(summary, "state", state_of(sandbox, is_proven));
    json_set_count(summary, "owner", sandbox->saved.owner);
    saved_describe(&sandbox->saved, summary,
                   STRINGS("name", "kind", "uid", "command", "labels", "containerId", "cgroup", "generation",
                           "policyHash", "policyFile", "grants"));
    json_copy_member(summary, sandbox->saved.context, "workspace");
    if (sandbox->saved.started_ms)
        record_set_time(summary, "started", clock_to_wall(sandbox->saved.started_ms * NS_PER_MS));
    if (sandbox->shared->expires_ns)
        record_set_time(summary, "expires", clock_to_wall(sandbox->shared->expires_ns));
    json_set_count(summary, "denials", (long long)sandbox->shared->denials);

    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    AUTO_VECTOR pid_list processes = {0};
    cgroup_list_processes(cgroup, &processes);
    json_set_count(summary, "processes", (long long)processes.count);
    return summary;
}

int request_list(struct request *request)
{
    bool is_proven = watchdog_prove() == 0;
    cJSON *listing = json_set_array(request->reply.body, "sandboxes");
    each_sandbox(sandbox)
        if (registry_is_visible(sandbox, &request->peer))
            json_append(listing, summarise(sandbox, is_proven));
    return 0;
}

int request_describe(struct request *request)
{
    const struct sandbox *sandbox = request->sandbox;
    json_set_string(request->reply.body, "id", sandbox->id);
    saved_describe(&sandbox->saved, request->reply.body,
                   STRINGS("logAfter", "removedVariables", "editedVariables"));
    json_copy_members(request->reply.body, sandbox->saved.context, STRINGS("workspace", "usesSaved"));
    json_set_count(request->reply.body, "expiresMs", (long long)(sandbox->shared->expires_ns / NS_PER_MS));
    if (request->peer.inside)
        return 0;
    saved_describe(&sandbox->saved, request->reply.body,
                   STRINGS("generation", "uid", "cgroup", "policy", "policyFile", "context", "grants"));
    record_set_time(request->reply.body, "ts", clock_to_wall(clock_since_boot()));
    made_files_describe_shared(sandbox, request->reply.body);
    AUTO_FREE char *root = registry_root(sandbox);
    json_set_string(request->reply.body, "root", root);
    if (sandbox->saved.is_attached)
        json_set_count(request->reply.body, "attachedPid", registry_oldest_process(sandbox));
    return 0;
}

// One page of the log, of the records that are the caller's to see.
int request_log(struct request *request)
{
    const struct peer *peer = &request->peer;
    struct log_filter filter = {
        .sandbox = peer->inside ? peer->inside->id : json_string(request->message.body, "sandbox", NULL),
        .has_owner = peer->uid != 0 && !peer->inside,
        .owner = peer->uid,
        .refusals_only = peer->inside,
        .writer = json_is_true(request->message.body, "ownChanges") ? peer->pid : 0,
        .skips_bulk = json_is_true(request->message.body, "skipsBulk"),
        .starts_called = peer->inside ? NULL : json_string(request->message.body, "startsCalled", NULL),
    };
    if (json_is_true(request->message.body, "fresh")) {
        ring_drain();
        each_sandbox(sandbox)
            if (registry_is_visible(sandbox, peer))
                harvest_counts(sandbox);
        journal_flush();
    }
    uint64_t after = (uint64_t)json_count(request->message.body, "after", 0);
    int more = log_read_page(&picketd.log, &after, &filter, &request->reply.payload);
    TRY(more);
    json_set_count(request->reply.body, "after", (long long)after);
    json_set_bool(request->reply.body, "more", more);
    return 0;
}
