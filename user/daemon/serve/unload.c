// Takes picket out of the kernel.
#include <fnmatch.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "control/client.h"
#include "daemon/serve/instance.h"
#include "daemon/state/placement.h"
#include "daemon/state/registry.h"
#include "host/cgroup.h"
#include "host/process.h"
#include "kernel/pins.h"

#define PATIENCE_NS (5 * NS_PER_SECOND)
#define RETRY_US 10000
#define SHOWN_COMMAND_BYTES 100

// Were it only killed, systemd could start it again with nothing to confine it.
static void stop_service(const char *cgroup)
{
    if (fnmatch("*.service", cgroup, 0) != 0 || strstr(cgroup, "/user@"))
        return;
    char *unit = (char *)path_name(cgroup);
    AUTO_BUFFER struct buffer output = {0};
    if (process_capture((char *[]){"systemctl", "stop", "--", unit, NULL}, NULL, NULL, &output) == 0)
        say("stopped %s", unit);
    else
        say("cannot stop %s: %s", unit, error_message());
}

static void announce(const cJSON *sandbox)
{
    const char *name = json_string(sandbox, "name", NULL);
    AUTO_FREE char *called = name ? format_string(" (%s)", name) : copy_string("");
    AUTO_FREE char *command = json_command_line(sandbox, "command");
    say("ending sandbox %s%s of uid %lld: %.*s", json_string(sandbox, "id", ""), called,
        json_count(sandbox, "uid", 0), SHOWN_COMMAND_BYTES,
        *command ? command : json_string(sandbox, "cgroup", ""));
}

static void note_launcher(const char *path, pid_list *launchers)
{
    AUTO_CLOSE int cgroup = cgroup_open(path);
    struct process command;
    if (cgroup >= 0 && process_read(cgroup_oldest_process(cgroup), &command) == 0 && command.parent > 1)
        vector_push(launchers, command.parent);
}

static bool is_running(pid_t pid)
{
    AUTO_FREE char *program = process_link(pid, "exe");
    return program;
}

// Through the daemon, so that each sandbox's log has its end. What fails here is left to kill_remaining.
static void end_through_daemon(void)
{
    AUTO_MESSAGE struct message live = {0};
    if (client_ask("list", NULL, &live) < 0)
        say("the log will not say how its sandboxes ended: %s", error_message());
    AUTO_VECTOR pid_list launchers = {0};
    json_each(sandbox, json_member(live.body, "sandboxes")) {
        AUTO_FREE char *cgroup = text_unescaped(json_string(sandbox, "cgroup", ""));
        announce(sandbox);
        if (text_equal(json_string(sandbox, "kind", ""), "run"))
            note_launcher(cgroup, &launchers);
        else
            stop_service(cgroup);
        AUTO_MESSAGE struct message reply = {0};
        client_ask("stop", json_string(sandbox, "id", ""), &reply);
    }
    // Each still needs the daemon, for its summary and its events file.
    uint64_t deadline = clock_since_boot() + PATIENCE_NS;
    vector_each(launcher, &launchers)
        while (is_running(*launcher) && clock_since_boot() < deadline)
            usleep(RETRY_US);
}

static int kill_remaining(void)
{
    AUTO_VECTOR cgroup_ids confined = {0};
    TRY(pins_list_cgroups(&confined));
    vector_each(id, &confined) {
        AUTO_CLOSE int cgroup = cgroup_open_id(*id);
        if (cgroup == -ESTALE)
            continue;
        TRY(cgroup);
        AUTO_FREE char *path = cgroup_path(cgroup);
        say("ending the sandbox in the cgroup %s", path ? path : "(out of sight)");
        stop_service(path ? path : "");
        if (cgroup_is_populated(cgroup))
            TRY(cgroup_kill(cgroup));
        for (uint64_t deadline = clock_since_boot() + PATIENCE_NS; cgroup_is_populated(cgroup);
             usleep(RETRY_US))
            if (clock_since_boot() > deadline)
                return fail(EBUSY, "its processes have been killed, but are still there; try again");
        if (path)
            placement_remove(path, 0);
    }
    return 0;
}

static bool is_pinned(void)
{
    return access(PIN_DIRECTORY, F_OK) == 0;
}

static void remove_cgroup(const char *path)
{
    AUTO_CLOSE int cgroup = cgroup_open(path);
    cgroup_remove(cgroup);
}

int unload(void)
{
    if (geteuid() != 0 || process_is_confined())
        return fail(EPERM, "only root, outside any sandbox, can unload picket");
    if (!is_pinned() && !client_daemon_is_up())
        return 0;
    end_through_daemon();
    // While this holds the daemon's lock no sandbox can start, and with no pid file nobody asks it to end.
    TRY(instance_claim(true));
    unlink(PID_FILE);
    if (kill_remaining() < 0)
        return fail(EBUSY, "nothing was unpinned: %s", error_message());
    registry_mark_all_stopped();
    pins_drop_all();
    pins_remove(PIN_DIRECTORY);
    if (is_pinned())
        return fail(EBUSY, "cannot remove " PIN_DIRECTORY "; see what is left in it");
    remove_cgroup("/" CGROUP_MIRROR);
    remove_cgroup(CGROUP_DAEMON);
    say("the programs are unpinned, and nothing is confined");
    return 0;
}
