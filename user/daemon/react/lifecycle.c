#include "daemon/react/lifecycle.h"

#include <malloc.h>
#include <sys/param.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "daemon/react/approvals.h"
#include "daemon/react/cutoff.h"
#include "daemon/react/dns.h"
#include "daemon/react/response.h"
#include "daemon/react/watch.h"
#include "daemon/record/journal.h"
#include "daemon/serve/server.h"
#include "daemon/state/generations.h"
#include "daemon/state/limits.h"
#include "daemon/state/names.h"
#include "daemon/state/placement.h"
#include "daemon/state/registry.h"
#include "host/cgroup.h"
#include "host/process.h"

#define RETRY_NS (2 * NS_PER_MS)
#define LONGEST_RETRY_NS (500 * NS_PER_MS)
#define DETACH_GRACE_NS (50 * NS_PER_MS)
#define MAX_DRAIN_ATTEMPTS 250

// Whether any sandbox has been live since the last tidying up.
static bool has_been_busy = true;
static strings unlogged_ends;

static void wake_after(struct sandbox *sandbox, uint64_t ns)
{
    struct timeval delay = timeval_of(ns);
    event_add(sandbox->timer, &delay);
}

bool lifecycle_has_expired(const struct sandbox *sandbox)
{
    return sandbox->shared->expires_ns && clock_since_boot() >= sandbox->shared->expires_ns;
}

void lifecycle_delete_record(const char *id)
{
    if (log_writer_find_chain(&picketd.log, id))
        strings_keep(&unlogged_ends, copy_string(id));
    else
        registry_delete_record(id);
}

void lifecycle_release(struct sandbox *sandbox)
{
    struct pk_sandbox *shared = sandbox->shared;
    AUTO_FREE char *cgroup = json_raw_string(sandbox->record, "cgroup");
    if (sandbox->is_attached && shared->serial)
        limits_lift(sandbox);
    else if (!sandbox->is_attached && cgroup)
        placement_remove(cgroup, shared->serial ? shared->cgroup_id : 0);
    if (shared->serial) {
        dns_close(sandbox);
        names_forget(sandbox);
        approvals_revoke(sandbox);
        generations_retire(shared->generation, sandbox->owner, sandbox->table_bytes);
        kernel_release(&picketd.kernel, shared);
        ceilings_retire(ceilings_in_force(sandbox));
    }
    watch_forget(sandbox);
    lifecycle_delete_record(sandbox->id);
    registry_remove(sandbox);
}

// What the next daemon needs to log the end and the loss, if this one never can.
static void save_unlogged_end(struct sandbox *sandbox)
{
    const struct pk_sandbox *shared = sandbox->shared;
    json_set_count(sandbox->record, "denials", (long long)shared->denials);
    json_set_count(sandbox->record, "denialsLost", (long long)shared->denials_lost);
    json_set_count(sandbox->record, "allowedLost", (long long)shared->allowed_lost);
    registry_save(sandbox);
}

static void log_end(struct sandbox *sandbox)
{
    cJSON *members = json_object();
    json_set_string(members, "reason", json_string(sandbox->record, "endReason", ""));
    json_copy_member(members, sandbox->record, "name");
    json_copy_member(members, sandbox->record, "status");
    json_set_count(members, "denials", (long long)sandbox->shared->denials);
    journal_settle(sandbox, true);
    journal_announce(sandbox, "sandbox", "end", members);
    if (log_writer_find_chain(&picketd.log, sandbox->id))
        save_unlogged_end(sandbox);
}

void lifecycle_abandon(struct sandbox *sandbox)
{
    if (log_writer_find_chain(&picketd.log, sandbox->id)) {
        json_set_string(sandbox->record, "endReason", "failed");
        registry_save(sandbox);
        kernel_unconfine(&picketd.kernel, sandbox->shared);
        journal_drain();
        log_end(sandbox);
    }
    lifecycle_release(sandbox);
}

static void forget_logged_ends(void)
{
    if (picketd.log.insisted.count)
        return;
    vector_each(id, &unlogged_ends)
        if (!log_writer_find_chain(&picketd.log, *id))
            registry_delete_record(*id);
    strings_free(&unlogged_ends);
}

// Ever less often: a process in an uninterruptible call can outlast SIGKILL for good.
static void retry_ending(struct sandbox *sandbox)
{
    sandbox->kill_attempts++;
    wake_after(sandbox, MIN(sandbox->kill_attempts * RETRY_NS, LONGEST_RETRY_NS));
}

// Its processes are not killed.
static bool lets_go(const char *reason)
{
    return text_equal(reason, "detached") || text_equal(reason, "failed");
}

// Runs again and again until the processes are gone and their last events are read.
static void continue_ending(struct sandbox *sandbox)
{
    bool detaches = lets_go(json_string(sandbox->record, "endReason", ""));
    AUTO_CLOSE int cgroup = detaches ? -1 : registry_open_cgroup(sandbox);
    if (cgroup >= 0 && cgroup_is_populated(cgroup)) {
        cgroup_kill(cgroup);
        retry_ending(sandbox);
        return;
    }
    journal_drain();
    // An event that another sandbox's hook is still writing holds up those behind it.
    if (sandbox->shared->queued_bytes > 0 && sandbox->drain_attempts++ < MAX_DRAIN_ATTEMPTS) {
        wake_after(sandbox, RETRY_NS);
        return;
    }
    log_end(sandbox);
    response_lift(sandbox);
    server_announce_end(sandbox);
    lifecycle_release(sandbox);
}

void lifecycle_end(struct sandbox *sandbox, const char *reason)
{
    if (sandbox->is_ending)
        return;
    sandbox->is_ending = true;
    bool ran_out = lifecycle_has_expired(sandbox) && !lets_go(reason);
    // The command may have exited on the kernel's denials, before it could be killed.
    bool was_killed = response_is_kill(sandbox) && !sandbox->is_attached;
    if (limits_check(sandbox) && text_equal(reason, "exited"))
        reason = "limit";
    json_set_string(sandbox->record, "endReason", was_killed ? "tripwire" : ran_out ? "expired" : reason);
    registry_save(sandbox);
    if (sandbox->launcher_gone)
        event_del(sandbox->launcher_gone);
    if (!lets_go(reason)) {
        continue_ending(sandbox);
        return;
    }
    // Its processes go on, so denials must stop, and hooks under way finish, before the last count.
    kernel_unconfine(&picketd.kernel, sandbox->shared);
    wake_after(sandbox, DETACH_GRACE_NS);
}

// An attached cgroup stays closed: whoever manages it may put new processes in.
static void expire(struct sandbox *sandbox)
{
    if (!sandbox->is_attached) {
        lifecycle_end(sandbox, "expired");
        return;
    }
    if (!json_is_true(sandbox->record, "expired"))
        journal_announce(sandbox, "sandbox", "expire", json_object());
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    if (cgroup >= 0)
        cgroup_kill(cgroup);
    json_set_bool(sandbox->record, "expired", true);
    registry_save(sandbox);
}

static bool is_due_to_expire(const struct sandbox *sandbox)
{
    return sandbox->shared->expires_ns &&
           clock_since_boot() >= sandbox->shared->expires_ns + EXPIRY_GRACE_MS * NS_PER_MS;
}

void lifecycle_schedule(struct sandbox *sandbox)
{
    uint64_t due = sandbox->shared->expires_ns + EXPIRY_GRACE_MS * NS_PER_MS, now = clock_since_boot();
    if (sandbox->shared->expires_ns)
        wake_after(sandbox, due > now ? due - now : 0);
}

static void on_timer(evutil_socket_t descriptor, short what, void *context)
{
    struct sandbox *sandbox = context;
    if (sandbox->is_ending)
        continue_ending(sandbox);
    else if (is_due_to_expire(sandbox))
        expire(sandbox);
    else
        lifecycle_schedule(sandbox);
}

static void on_launcher_gone(evutil_socket_t descriptor, short what, void *context)
{
    lifecycle_end(context, "launcher-gone");
}

// Returns whether it was ended, and so may be gone.
static bool end_if_at_limit(struct sandbox *sandbox)
{
    if (limits_check(sandbox)) {
        lifecycle_end(sandbox, "limit");
        return true;
    }
    struct timeval delay = timeval_of(sandbox->next_look_ns);
    if (sandbox->next_look_ns)
        event_add(sandbox->memory_timer, &delay);
    return false;
}

static void on_limit_near(evutil_socket_t descriptor, short what, void *context)
{
    struct sandbox *sandbox = context;
    if (!sandbox->is_ending)
        end_if_at_limit(sandbox);
    journal_flush();
}

// The file can always be read, so only an edge means that it has changed.
static void watch_forks(struct sandbox *sandbox)
{
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    int counter = openat(cgroup, "pids.events", O_RDONLY | O_CLOEXEC);
    if (counter < 0)
        return;
    sandbox->fork_refused =
        must(event_new(picketd.loop, counter, EV_READ | EV_ET | EV_PERSIST, on_limit_near, sandbox));
    event_add(sandbox->fork_refused, NULL);
}

void lifecycle_watch(struct sandbox *sandbox)
{
    has_been_busy = true;
    sandbox->timer = must(evtimer_new(picketd.loop, on_timer, sandbox));
    lifecycle_schedule(sandbox);
    if (sandbox->is_attached)
        return;
    watch_forks(sandbox);
    sandbox->memory_timer = must(evtimer_new(picketd.loop, on_limit_near, sandbox));
    if (sandbox->shared->lacks_memory_controller)
        event_add(sandbox->memory_timer, &(struct timeval){0});
    pid_t pid = (pid_t)sandbox->shared->launcher_pid;
    struct process launcher;
    sandbox->launcher = pidfd_open(pid, 0);
    bool is_alive = sandbox->launcher >= 0 && process_read(pid, &launcher) == 0 &&
                    (long long)launcher.start_ticks == json_count(sandbox->record, "launcherStart", -1);
    sandbox->launcher_gone = must(event_new(picketd.loop, is_alive ? sandbox->launcher : -1,
                                            is_alive ? EV_READ : 0, on_launcher_gone, sandbox));
    event_add(sandbox->launcher_gone, is_alive ? NULL : &(struct timeval){0});
}

// The kernel stopped honouring these by itself, on time. This only tells the log.
static void note_expired_grants(struct sandbox *sandbox)
{
    cJSON *grants = json_member(sandbox->record, "grants");
    for (cJSON *grant = grants ? grants->child : NULL, *next; grant; grant = next) {
        next = grant->next;
        if ((uint64_t)json_count(grant, "untilMs", 0) * NS_PER_MS > clock_since_boot())
            continue;
        journal_announce(sandbox, "sandbox", "grant-end", cJSON_DetachItemViaPointer(grants, grant));
        registry_save(sandbox);
    }
}

// The caches' entries do not say whose they are, so they can go only when all are stale.
static void tidy_up(void)
{
    kernel_empty_caches(&picketd.kernel);
    malloc_trim(0);
    has_been_busy = false;
}

void lifecycle_sweep(void)
{
    bool is_idle = true;
    journal_drain();
    each_sandbox(sandbox) {
        is_idle = false;
        if (sandbox->is_ending)
            continue;
        if (sandbox->shared->tripped)
            response_schedule();
        journal_harvest(sandbox);
        note_expired_grants(sandbox);
        dns_follow(sandbox);
        names_follow_hosts_file(sandbox);
        AUTO_CLOSE int cgroup = sandbox->is_attached ? registry_open_cgroup(sandbox) : -1;
        // Its manager may have written its own limits again.
        if (cgroup >= 0 && cJSON_GetArraySize(json_member(sandbox->record, "cgroupSettings")))
            limits_apply(sandbox, sandbox->record);
        if (cgroup == -ESTALE)
            lifecycle_end(sandbox, "cgroup-removed");
        else if (limits_need_polling(sandbox) && end_if_at_limit(sandbox))
            continue;
        else if (is_due_to_expire(sandbox) && !json_is_true(sandbox->record, "expired"))
            expire(sandbox); // The timer does not count time spent suspended.
    }
    cutoff_follow();
    journal_flush();
    forget_logged_ends();
    placement_follow();
    generations_withdraw_due();
    if (is_idle && has_been_busy)
        tidy_up();
}
