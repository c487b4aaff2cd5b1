#include "daemon/react/watchdog.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/locations.h"
#include "daemon/react/alerts.h"
#include "daemon/react/response.h"
#include "daemon/record/journal.h"
#include "daemon/state/registry.h"

#define LOOK_INTERVAL_NS NS_PER_SECOND
// A canary costs a process and a cgroup, so it is only for the causes that no look shows.
#define CANARY_INTERVAL_NS (5 * NS_PER_SECOND)
#define FTRACE_WAS_OFF "kernel.ftrace_enabled was set to 0, which turns picket's hooks off"
#define FIX_BY_UNLOADING "stop the sandboxes, run `picketd --unload`, and start the daemon again"

static char *unmended; // The cause and the fix, or NULL.
static bool was_ftrace_off;
static bool has_canary_got_through;
static uint64_t proven_ns;

int watchdog_prove(void)
{
    if (proven_ns && clock_since_boot() - proven_ns < NS_PER_SECOND)
        return 0;
    TRY(kernel_prove_enforcing(&picketd.kernel));
    proven_ns = clock_since_boot();
    return 0;
}

uint64_t watchdog_proven_ns(void)
{
    return proven_ns;
}

// Nobody knows what they did meanwhile, such as open a secret, so it is for their owners to let them go on.
static void freeze_all(const char *cause)
{
    each_sandbox(sandbox) {
        if (sandbox->is_ending || sandbox->is_suspect)
            continue;
        sandbox->is_suspect = true;
        sandbox_trip(sandbox, PK_RESPONSE_FREEZE);
        response_schedule();
        alerts_raise_lapse(sandbox, cause);
    }
    journal_flush();
}

static void note_unmended(const char *fix)
{
    AUTO_FREE char *cause = copy_string(error_message());
    if (!unmended)
        unmended = format_string("%s. Fix: %s", cause, fix);
    freeze_all(cause);
}

// With no sandbox at stake the setting is left to whoever made it, and each start fails on its canary.
static void look_at_ftrace(void)
{
    if (registry_has_any() && kernel_is_ftrace_off()) {
        was_ftrace_off = true;
        if (kernel_turn_ftrace_on() < 0) {
            error_set(FTRACE_WAS_OFF);
            note_unmended("sysctl kernel.ftrace_enabled=1");
        }
    }
    if (!was_ftrace_off)
        return;
    freeze_all(FTRACE_WAS_OFF);
    if (kernel_renew_secrets(&picketd.kernel) < 0)
        note_unmended(FIX_BY_UNLOADING);
    else
        was_ftrace_off = false;
}

static void look_at_links(void)
{
    if (picketd.kernel.lacked_a_link)
        freeze_all("one of picket's hooks was missing, as its pin was removed while no daemon ran");
    picketd.kernel.lacked_a_link = false;
    int repaired = kernel_repair_links();
    if (repaired < 0)
        note_unmended(FIX_BY_UNLOADING);
    else if (repaired)
        freeze_all("a network hook of picket's was detached, and has been attached again");
}

// The daemon holds all that was pinned, so nothing has gone unjudged. It would if the daemon died.
static void look_at_pins(void)
{
    int repaired = kernel_repair_pins();
    if (repaired < 0) {
        error_set("picket's pins were removed, and cannot be put back (%s)", error_message());
        note_unmended("mount -t bpf bpf " BPF_DIRECTORY);
    } else if (repaired) {
        AUTO_FREE char *summary = format_string("%d of picket's pins in " PIN_DIRECTORY
                                                " were removed, and have been put back; enforcement went on",
                                                repaired);
        alerts_raise_for_host(summary);
        journal_flush();
    }
}

// One that could not be tried, as for want of memory, proves nothing either way.
static void try_canary(void)
{
    static uint64_t due_ns;
    if (has_canary_got_through || (registry_has_any() && clock_since_boot() >= due_ns)) {
        int result = watchdog_prove();
        has_canary_got_through = result == -ENOSYS || (has_canary_got_through && result < 0);
        due_ns = clock_since_boot() + CANARY_INTERVAL_NS;
    }
    if (!has_canary_got_through)
        return;
    error_set("picket's hooks have stopped running: a canary was not refused");
    note_unmended("look for the cause in the kernel's log, and reboot");
}

static void look(void)
{
    free(TAKE(unmended));
    look_at_ftrace();
    look_at_links();
    look_at_pins();
    try_canary();
}

void watchdog_prepare(void)
{
    was_ftrace_off = kernel_is_ftrace_off() && kernel_has_pinned_sandboxes();
    if (was_ftrace_off)
        kernel_turn_ftrace_on();
}

void watchdog_sweep(bool is_last)
{
    static uint64_t due_ns;
    if (!is_last && clock_since_boot() < due_ns)
        return;
    look();
    due_ns = clock_since_boot() + LOOK_INTERVAL_NS;
}

int watchdog_check(void)
{
    if (unmended)
        look();
    return unmended ? fail(ENOSYS, "%s", unmended) : 0;
}
