// picketd: owns the programs, the cgroups and the log. Stopping it opens nothing.
#include <malloc.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "daemon/react/alerts.h"
#include "daemon/react/approvals.h"
#include "daemon/react/dns.h"
#include "daemon/react/fleet.h"
#include "daemon/react/holds.h"
#include "daemon/react/made_files.h"
#include "daemon/react/metrics.h"
#include "daemon/react/response.h"
#include "daemon/react/sinks.h"
#include "daemon/react/sweep.h"
#include "daemon/react/watchdog.h"
#include "daemon/record/ring.h"
#include "daemon/record/upkeep.h"
#include "daemon/serve/instance.h"
#include "host/cgroup.h"

#define DESCRIPTORS_WANTED 65536
#define KEPT_HEAP_BYTES (4 << 20)

static const char usage[] =
    "usage: picketd [--detach] [--replace]\n"
    "       picketd --check | --unload | --version\n"
    "\n"
    "Runs picket's daemon in the foreground. Root's first `picket run` starts one by itself.\n"
    "  --detach   go into the background once enforcement is proven\n"
    "  --replace  take over from a daemon that is running, as after an upgrade\n"
    "  --check    load a private set of the programs, prove that they refuse, and exit\n"
    "  --unload   name and end every sandbox, end the daemon, and unpin the programs\n";

// An approval's request is logged ahead of its alert.
static const struct observer *const observers[] = {
    &approvals_observer, &response_observer, &alerts_observer, &metrics_observer, &made_files_observer, NULL};

static bool detaches, replaces;

static void withdraw_names(void)
{
    unlink(CONTROL_SOCKET);
    unlink(INSIDE_SOCKET);
    unlink(PID_FILE);
}

static void on_termination(evutil_socket_t signal, short what, void *context)
{
    sweep_last();
    withdraw_names();
    event_base_loopbreak(picketd.loop);
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS_WANTED, DESCRIPTORS_WANTED}) < 0 &&
        getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static int claim_host(void)
{
    if (geteuid() != 0)
        return kernel_check_support();
    umask(022);
    raise_descriptor_limit();
    // A daemon that still serves is not ended for one that could not.
    TRY(host_settings_load(DAEMON_SETTINGS, &picketd.settings));
    TRY(fleet_prepare());
    TRY(replaces ? kernel_check_layout() : 0);
    return instance_claim(replaces);
}

static int start(void)
{
    picketd.loop = must(event_base_new());
    // Clients queue from now on, so none is turned away while the programs load.
    TRY(server_start());
    watchdog_prepare();
    TRY(kernel_start(&picketd.kernel, true));
    if (detaches) {
        // Whoever started it may be about to be confined, or stopped with all that is in its cgroup.
        AUTO_CLOSE int own = cgroup_make(CGROUP_DAEMON);
        TRY(own);
        TRY(cgroup_add_process(own, getpid()));
    }
    TRY(kernel_prove_enforcing(&picketd.kernel));
    TRY(directory_make(STATE_DIRECTORY, 0700));
    TRY(upkeep_start());
    TRY(sinks_open());
    picketd.observers = observers;
    TRY(ring_start(holds_add));
    adopt_sandboxes();
    sweep_start();
    event_add(must(evsignal_new(picketd.loop, SIGTERM, on_termination, NULL)), NULL);
    event_add(must(evsignal_new(picketd.loop, SIGINT, on_termination, NULL)), NULL);
    malloc_trim(0);
    return 0;
}

// The parent waits until the child closes its end of the pipe, and succeeds if a byte came first.
// Returns that end in the child.
static int fork_daemon(void)
{
    int ends[2];
    closefrom(STDERR_FILENO + 1);
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0)
        return fail_errno("cannot go into the background");
    close(ends[child ? 1 : 0]);
    if (child)
        _exit(TEMP_FAILURE_RETRY(read(ends[0], &(char){0}, 1)) == 1 ? 0 : 1);
    return setsid() < 0 || chdir("/") < 0 ? fail_errno("cannot go into the background") : ends[1];
}

static int start_helpers(void)
{
    TRY(dns_start());
    TRY(sinks_start());
    return fleet_start();
}

// They must not inherit the caller's streams, but their failure must reach them.
static int start_helpers_detached(int ready)
{
    AUTO_CLOSE int caller = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_CLOSE int output = open(DAEMON_OUTPUT, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0 ||
        dup2(output < 0 ? nothing : output, STDERR_FILENO) < 0)
        return fail_errno("cannot let go of the caller's streams");
    int result = start_helpers();
    if (result < 0)
        dup2(caller, STDERR_FILENO);
    return result < 0 ? result : descriptor_write(ready, "", 1);
}

static int serve(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    // The kernel would fill the holes that malloc_trim leaves in the heap, to make huge pages.
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    // So that each start need not fault in fresh pages for its tables. They go back once no sandbox is left.
    mallopt(M_MMAP_THRESHOLD, KEPT_HEAP_BYTES);
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
    AUTO_CLOSE int ready = detaches ? fork_daemon() : -1;
    if (detaches)
        TRY(ready);
    TRY(claim_host());
    int result = start();
    if (result == 0)
        result = detaches ? start_helpers_detached(ready) : start_helpers();
    if (result < 0) {
        withdraw_names();
        return result;
    }
    close_descriptor(&ready);
    instance_announce_ready();
    return event_base_dispatch(picketd.loop) < 0 ? fail(EIO, "the event loop failed") : 0;
}

static int check(void)
{
    TRY(kernel_start(&picketd.kernel, false));
    return kernel_prove_enforcing(&picketd.kernel);
}

static bool read_options(char **words)
{
    for (; *words; words++) {
        if (text_equal(*words, "--detach"))
            detaches = true;
        else if (text_equal(*words, "--replace"))
            replaces = true;
        else
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    const char *option = argc == 2 ? argv[1] : "";
    if (text_equal(option, "--version"))
        return puts("picketd " PICKET_VERSION) < 0;
    if (text_equal(option, "--help"))
        return fputs(usage, stdout) < 0;
    int (*task)(void) = text_equal(option, "--check")    ? check
                        : text_equal(option, "--unload") ? unload
                                                         : serve;
    if (task == serve && !read_options(argv + 1)) {
        fputs(usage, stderr);
        return 2;
    }
    if (sodium_init() < 0)
        return 1;
    if (task() == 0)
        return 0;
    say("%s", error_message());
    return 1;
}
