#include "daemon/react/lifecycle.h"

#include <sys/param.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/files.h"
#include "daemon/react/alerts.h"
#include "daemon/react/approvals.h"
#include "daemon/react/dns.h"
#include "daemon/react/limit_watch.h"
#include "daemon/react/made_files.h"
#include "daemon/record/harvest.h"
#include "daemon/record/notes.h"
#include "daemon/record/ring.h"
#include "daemon/state/ceilings.h"
#include "daemon/state/limits.h"
#include "daemon/state/names.h"
#include "daemon/state/placement.h"
#include "daemon/state/registry.h"
#include "daemon/state/retirement.h"
#include "host/cgroup.h"
#include "host/process.h"

#define RETRY_NS (2 * NS_PER_MS)
#define LONGEST_RETRY_NS (500 * NS_PER_MS)
#define DETACH_GRACE_NS (50 * NS_PER_MS)
#define MAX_DRAIN_ATTEMPTS 250

static strings unlogged_ends;

void lifecycle_delete_saved(const char *id)
{
    if (log_writer_find_chain(&picketd.log, id))
        strings_add(&unlogged_ends, id);
    else
        registry_delete_saved(id);
}

void lifecycle_release(struct sandbox *sandbox)
{
    struct pk_sandbox *shared = sandbox->shared;
    const char *cgroup = sandbox->saved.cgroup;
    if (sandbox->saved.is_attached && shared->serial)
        limits_lift(sandbox);
    else if (!sandbox->saved.is_attached && cgroup)
        placement_remove(cgroup, shared->serial ? shared->cgroup_id : 0);
    if (shared->serial) {
        dns_close(sandbox);
        names_forget(sandbox);
        vector_each(approval, &sandbox->saved.approvals)
            approval_revoke(approval);
        retirement_add(shared->generation, sandbox->saved.owner, sandbox->saved.table_bytes);
        kernel_release(&picketd.kernel, shared);
        ceilings_retire(ceilings_in_force(sandbox));
    }
    alerts_forget(sandbox);
    lifecycle_delete_saved(sandbox->id);
    registry_remove(sandbox);
}

cJSON *lifecycle_describe_end(const struct saved *saved)
{
    cJSON *members = json_object();
    json_set_string(members, "reason", end_reasons[saved->end_reason]);
    saved_describe(saved, members, STRINGS("name", "status", "denials"));
    return members;
}

static void log_end(struct sandbox *sandbox)
{
    struct saved *saved = &sandbox->saved;
    saved->denials = (long long)sandbox->shared->denials;
    harvest_settle(sandbox, true);
    cJSON *members = lifecycle_describe_end(saved);
    made_files_end(sandbox, members);
    note_announce(sandbox, NOTE_END, members);
    if (!log_writer_find_chain(&picketd.log, sandbox->id))
        return;
    // What the next daemon needs to log the end and the loss, if this one never can.
    saved->denials_lost = sandbox->shared->denials_lost;
    saved->allowed_lost = sandbox->shared->allowed_lost;
    registry_save(sandbox);
}

void lifecycle_abandon(struct sandbox *sandbox)
{
    if (log_writer_find_chain(&picketd.log, sandbox->id)) {
        sandbox->saved.end_reason = END_FAILED;
        registry_save(sandbox);
        kernel_unconfine(&picketd.kernel, sandbox->shared);
        ring_drain();
        log_end(sandbox);
    }
    lifecycle_release(sandbox);
}

void lifecycle_forget_logged_ends(void)
{
    if (picketd.log.retries.count)
        return;
    vector_each(id, &unlogged_ends)
        if (!log_writer_find_chain(&picketd.log, *id))
            registry_delete_saved(*id);
    strings_free(&unlogged_ends);
}

// Its processes are not killed.
static bool lets_go(enum end_reason reason)
{
    return reason == END_DETACHED || reason == END_FAILED;
}

// Runs again and again until the processes are gone and their last events are read.
static void continue_ending(struct sandbox *sandbox)
{
    bool detaches = lets_go(sandbox->saved.end_reason);
    AUTO_CLOSE int cgroup = detaches ? -1 : registry_open_cgroup(sandbox);
    if (cgroup >= 0 && cgroup_is_populated(cgroup)) {
        cgroup_kill(cgroup);
        // Ever less often: a process in an uninterruptible call can outlast SIGKILL for good.
        sandbox->kill_attempts++;
        timer_start(sandbox->timer, MIN(sandbox->kill_attempts * RETRY_NS, LONGEST_RETRY_NS));
        return;
    }
    ring_drain();
    // An event that another sandbox's hook is still writing holds up those behind it.
    if (sandbox->shared->queued_bytes > 0 && sandbox->drain_attempts++ < MAX_DRAIN_ATTEMPTS) {
        timer_start(sandbox->timer, RETRY_NS);
        return;
    }
    log_end(sandbox);
    sandbox_untrip(sandbox);
    picketd.announce_end(sandbox);
    lifecycle_release(sandbox);
}

void lifecycle_end(struct sandbox *sandbox, enum end_reason reason)
{
    if (sandbox->is_ending)
        return;
    sandbox->is_ending = true;
    bool ran_out = sandbox_has_expired(sandbox) && !lets_go(reason);
    // The command may have exited on the kernel's denials, before it could be killed.
    bool was_killed = sandbox_is_killed(sandbox) && !sandbox->saved.is_attached;
    if (limits_check(sandbox) && reason == END_EXITED)
        reason = END_LIMIT;
    sandbox->saved.end_reason = was_killed ? END_TRIPWIRE : ran_out ? END_EXPIRED : reason;
    registry_save(sandbox);
    if (sandbox->launcher_gone)
        event_del(sandbox->launcher_gone);
    if (!lets_go(reason)) {
        continue_ending(sandbox);
        return;
    }
    // Its processes go on, so denials must stop, and hooks under way finish, before the last count.
    kernel_unconfine(&picketd.kernel, sandbox->shared);
    timer_start(sandbox->timer, DETACH_GRACE_NS);
}

// An attached cgroup stays closed: whoever manages it may put new processes in.
static void expire(struct sandbox *sandbox)
{
    if (!sandbox->saved.is_attached) {
        lifecycle_end(sandbox, END_EXPIRED);
        return;
    }
    if (!sandbox->saved.was_expired)
        note_announce(sandbox, NOTE_EXPIRE, json_object());
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    if (cgroup >= 0)
        cgroup_kill(cgroup);
    sandbox->saved.was_expired = true;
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
        timer_start(sandbox->timer, due > now ? due - now : 0);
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
    lifecycle_end(context, END_LAUNCHER_GONE);
}

// Returns whether it was ended, and so may be gone.
static bool end_if_at_limit(struct sandbox *sandbox)
{
    if (limits_check(sandbox)) {
        lifecycle_end(sandbox, END_LIMIT);
        return true;
    }
    if (sandbox->next_look_ns)
        timer_start(sandbox->memory_timer, sandbox->next_look_ns);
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
    picketd.has_been_busy = true;
    sandbox->timer = must(evtimer_new(picketd.loop, on_timer, sandbox));
    lifecycle_schedule(sandbox);
    if (sandbox->saved.is_attached)
        return;
    watch_forks(sandbox);
    sandbox->memory_timer = must(evtimer_new(picketd.loop, on_limit_near, sandbox));
    if (sandbox->shared->lacks_memory_controller)
        timer_start(sandbox->memory_timer, 0);
    pid_t pid = (pid_t)sandbox->shared->launcher_pid;
    struct process launcher;
    sandbox->launcher = pidfd_open(pid, 0);
    bool is_alive = sandbox->launcher >= 0 && process_read(pid, &launcher) == 0 &&
                    (long long)launcher.start_ticks == sandbox->saved.launcher_start;
    sandbox->launcher_gone = must(event_new(picketd.loop, is_alive ? sandbox->launcher : -1,
                                            is_alive ? EV_READ : 0, on_launcher_gone, sandbox));
    event_add(sandbox->launcher_gone, is_alive ? NULL : &(struct timeval){0});
}

void lifecycle_check(struct sandbox *sandbox)
{
    AUTO_CLOSE int cgroup = sandbox->saved.is_attached ? registry_open_cgroup(sandbox) : -1;
    if (cgroup == -ESTALE) {
        lifecycle_end(sandbox, END_CGROUP_REMOVED);
        return;
    }
    if (cgroup >= 0)
        limits_follow(sandbox);
    if (limits_need_polling(sandbox) && end_if_at_limit(sandbox))
        return;
    // The timer does not count time spent suspended.
    if (is_due_to_expire(sandbox) && !sandbox->saved.was_expired)
        expire(sandbox);
}
