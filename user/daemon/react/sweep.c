#include "daemon/react/sweep.h"

#include <malloc.h>

#include "base/clock.h"
#include "daemon/react/cutoff.h"
#include "daemon/react/dns.h"
#include "daemon/react/lifecycle.h"
#include "daemon/react/response.h"
#include "daemon/react/waits.h"
#include "daemon/react/watchdog.h"
#include "daemon/record/harvest.h"
#include "daemon/record/notes.h"
#include "daemon/record/ring.h"
#include "daemon/record/upkeep.h"
#include "daemon/state/names.h"
#include "daemon/state/placement.h"
#include "daemon/state/registry.h"
#include "daemon/state/retirement.h"

#define INTERVAL_US 500000

// The kernel stopped honouring these by itself, on time. This only tells the log.
static void note_expired_grants(struct sandbox *sandbox)
{
    cJSON *grants = sandbox->saved.grants;
    for (cJSON *grant = grants ? grants->child : NULL, *next; grant; grant = next) {
        next = grant->next;
        if ((uint64_t)json_count(grant, "untilMs", 0) * NS_PER_MS > clock_since_boot())
            continue;
        // A client wrote it, so it need not be an object, and may have any of a record's keys.
        cJSON *members = json_object();
        json_copy_members(members, grant, STRINGS("kind", "target", "until", "untilMs"));
        cJSON_Delete(cJSON_DetachItemViaPointer(grants, grant));
        note_announce(sandbox, NOTE_GRANT_END, members);
        registry_save(sandbox);
        waits_follow_policy(sandbox);
    }
}

static void look_after(struct sandbox *sandbox)
{
    if (sandbox->shared->tripped)
        response_schedule();
    harvest_counts(sandbox);
    note_expired_grants(sandbox);
    dns_follow(sandbox);
    names_follow_hosts_file(sandbox);
    lifecycle_check(sandbox);
}

// The caches' entries do not say whose they are, so they can go only when all are stale.
static void tidy_up(void)
{
    kernel_empty_caches(&picketd.kernel);
    malloc_trim(0);
    picketd.has_been_busy = false;
}

static void on_round(evutil_socket_t descriptor, short what, void *context)
{
    watchdog_sweep(false);
    ring_drain();
    each_sandbox(sandbox)
        if (!sandbox->is_ending)
            look_after(sandbox);
    cutoff_follow();
    upkeep_sweep(false);
    lifecycle_forget_logged_ends();
    placement_follow();
    retirement_withdraw_due();
    if (!registry_has_any() && picketd.has_been_busy)
        tidy_up();
}

void sweep_start(void)
{
    picketd.has_been_busy = true;
    watchdog_sweep(false);
    event_add(must(event_new(picketd.loop, -1, EV_PERSIST, on_round, NULL)),
              &(struct timeval){.tv_usec = INTERVAL_US});
}

void sweep_last(void)
{
    watchdog_sweep(true);
    ring_drain();
    each_sandbox(sandbox)
        harvest_counts(sandbox);
    upkeep_sweep(true);
}
