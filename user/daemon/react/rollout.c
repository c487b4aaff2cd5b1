#include "daemon/react/rollout.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/locations.h"
#include "bundle/store.h"
#include "daemon/react/lifecycle.h"
#include "daemon/record/harvest.h"
#include "daemon/record/notes.h"
#include "daemon/record/ring.h"
#include "daemon/state/generations.h"
#include "daemon/state/limits.h"
#include "daemon/state/names.h"
#include "daemon/state/registry.h"

// Then the ring and the requests get a turn.
#define TURN_NS (20 * NS_PER_MS)
#define RETRY_NS (5 * NS_PER_SECOND)

static struct event *timer;
static size_t next_slot;

static bool is_behind(const struct sandbox *sandbox, const cJSON *state)
{
    struct fleet_tables noted = sandbox->saved.fleet_tables, held = ceilings_in_force(sandbox);
    return !sandbox->is_ending && (!bundle_store_has_same_contents(sandbox->saved.fleet, state) ||
                                   noted.enforced != held.enforced || noted.audited != held.audited);
}

static bool is_closed(const struct sandbox *sandbox)
{
    return !sandbox->is_ending && sandbox->shared->fleet_ceiling == CLOSED_GENERATION;
}

static int plan_limits(struct sandbox *sandbox)
{
    int result = limits_plan(sandbox, &sandbox->saved);
    if (result < 0)
        ceilings_close_fleet(&sandbox->saved);
    return result;
}

// It goes ahead even if this fails: whoever can fill the disk must not be able to keep a ceiling off.
static void log_ceiling(struct sandbox *sandbox)
{
    cJSON *members = json_object();
    saved_describe(&sandbox->saved, members, STRINGS("fleet"));
    note_announce(sandbox, NOTE_CEILING, members);
    sandbox->saved.is_ceiling_unlogged = picketd.log.retries.count;
}

// Its state is saved last. If the daemon dies before, the next one finds the sandbox behind.
static void bring_up_to_date(struct sandbox *sandbox, const cJSON *state)
{
    bool is_retry = !is_behind(sandbox, state);
    // What was judged under the old ceiling goes into the log ahead of the switch.
    if (sandbox->shared->queued_bytes > 0)
        ring_drain();
    AUTO_FREE char *root = registry_root(sandbox);
    if (ceilings_publish_fleet(&sandbox->saved, root, state) < 0 || plan_limits(sandbox) < 0) {
        if (is_retry)
            return;
        say("sandbox %s is denied everything, as the fleet's ceiling cannot be applied to it: %s",
            sandbox->id, error_message());
    }
    harvest_counts(sandbox);
    log_ceiling(sandbox);
    if (sandbox->saved.fleet_tables.enforced != CLOSED_GENERATION && limits_apply(sandbox) < 0) {
        ceilings_close_fleet(&sandbox->saved);
        log_ceiling(sandbox);
    }
    generations_switch_ceilings(sandbox);
    lifecycle_schedule(sandbox);
    names_load_hosts_file(sandbox, root);
    registry_save(sandbox);
}

static void take_turn(evutil_socket_t descriptor, short what, void *context)
{
    uint64_t until = clock_since_boot() + TURN_NS;
    AUTO_JSON cJSON *state = NULL;
    // With the state unreadable, each keeps the ceiling that it has.
    if (bundle_store_read(FLEET_DIRECTORY, &state) < 0)
        return;
    for (struct sandbox *sandbox; (sandbox = registry_next(&next_slot));) {
        if (!is_behind(sandbox, state) && !is_closed(sandbox))
            continue;
        bring_up_to_date(sandbox, state);
        if (clock_since_boot() >= until) {
            timer_start(timer, 0);
            return;
        }
    }
    next_slot = 0;
    each_sandbox(sandbox)
        if (is_closed(sandbox))
            timer_start(timer, RETRY_NS);
}

void rollout_resume(struct sandbox *sandbox)
{
    if (!sandbox->saved.is_ceiling_unlogged)
        return;
    log_ceiling(sandbox);
    registry_save(sandbox);
}

void rollout_begin(void)
{
    if (!timer)
        timer = must(evtimer_new(picketd.loop, take_turn, NULL));
    next_slot = 0;
    timer_start(timer, 0);
}

void rollout_describe(cJSON *status)
{
    long long live = 0, pending = 0, closed = 0;
    each_sandbox(sandbox) {
        live++;
        pending += is_behind(sandbox, status);
        closed += is_closed(sandbox);
        const cJSON *fleet = sandbox->saved.fleet;
        const char *error = json_string(fleet, "error", json_string(fleet, "auditError", NULL));
        if (!error || json_member(status, "problem"))
            continue;
        AUTO_FREE char *problem =
            format_string("sandbox %s is %s: %.800s", sandbox->id,
                          is_closed(sandbox) ? "denied everything" : "not audited", error);
        json_set_string(status, "problem", problem);
    }
    json_set_count(status, "sandboxes", live);
    json_set_count(status, "pendingSandboxes", pending);
    json_set_count(status, "closedSandboxes", closed);
}
