// A probe sandbox's first process. It never execs once it is confined, so the policy need not allow it.
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/error.h"
#include "base/files.h"
#include "base/packet.h"
#include "host/process.h"
#include "probe/decoys.h"
#include "probe/sandbox.h"
#include "trial/subprocess.h"

// The descriptors that it starts with. A process may reopen a file that it holds whatever the policy says, so
// it holds no real one. It still needs output streams: without them, env's exit status reports a write error.
enum {
    CHANNEL,
    DISCARDED_OUTPUT,
    DISCARDED_ERRORS,
    SPARE_CHANNEL,
    DECOYS,
    PROGRAM
};

// `descriptors` is NULL or has two.
static void send_report(const char *cause, int *descriptors)
{
    struct launch_report report = {.status = *cause ? STATUS_CANNOT_ENFORCE : 0};
    snprintf(report.cause, sizeof report.cause, "%s", cause);
    packet_send(CHANNEL, (struct packet){&report, sizeof report, descriptors, descriptors ? 2 : 0}, 0);
}

static int receive_report(int channel, int *descriptors)
{
    struct launch_report report;
    if (packet_receive(channel, &(struct packet){&report, sizeof report, descriptors, descriptors ? 2 : 0},
                       0) != sizeof report)
        return fail(ECHILD, "the sandbox's first process ended while it was being set up");
    return report.status ? fail(EPERM, "%s", report.cause) : 0;
}

// Returns a channel to it.
static int start_listeners(void)
{
    int ends[2];
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (child < 0)
        return fail_errno("cannot start a process");
    if (child == 0) {
        // Every number up to DECOYS stays taken, so that each new socket is above it.
        if (dup2(ends[1], CHANNEL) < 0 || close(ends[0]) < 0 || dup2(CHANNEL, SPARE_CHANNEL) < 0)
            _exit(1);
        listeners_serve(CHANNEL, DECOYS);
    }
    close(ends[1]);
    return ends[0];
}

void worker_serve(void)
{
    close(PROGRAM);
    prctl(PR_SET_NAME, "picket", 0, 0, 0);
    int passed[] = {DECOYS, fcntl(DECOYS, F_SETFD, FD_CLOEXEC) < 0 ? -1 : start_listeners()};
    send_report(passed[1] < 0 ? error_message() : "", passed[1] < 0 ? NULL : passed);
    struct attempt *attempt = allocate(sizeof *attempt);
    if (passed[1] < 0 || close(passed[1]) < 0 || recv(CHANNEL, attempt, 1, 0) <= 0)
        _exit(1);
    bool is_confined = process_is_confined();
    send_report(is_confined ? "" : "the kernel did not refuse a canary; see `picket doctor`", NULL);
    while (is_confined && recv(CHANNEL, attempt, sizeof *attempt, 0) > 0) {
        int outcome = attempt_make(attempt, DECOYS, CHANNEL);
        send(CHANNEL, &outcome, sizeof outcome, MSG_NOSIGNAL);
    }
    _exit(0);
}

static void write_script(const struct launch *launch, struct script *script)
{
    const char *workspace = launch->plan.context.workspace;
    script_step(script, "network");
    mounts_plan(launch, script);
    AUTO_FREE char *decoys = format_string("%d", DECOYS);
    AUTO_FREE char *program = descriptor_path(PROGRAM);
    script_job(script, "descriptor", decoys_plan(script), decoys);
    if (faccessat(AT_FDCWD, workspace, X_OK, AT_EACCESS) == 0)
        script_job(script, "chdir", workspace);
    script_exec(script, program, (char *[]){"picket", WORKER_ARGUMENT, NULL}, environ);
}

static _Noreturn void become_worker(const struct script *script, const struct identity *user, int channel)
{
    subprocess_restore_signals();
    identity_resume_own_rights();
    // The copy in DECOYS only keeps that number free.
    if (dup2(channel, CHANNEL) < 0 || close_range(CHANNEL + 1, ~0U, 0) < 0 ||
        memfd_create("discarded", 0) != DISCARDED_OUTPUT || dup(DISCARDED_OUTPUT) != DISCARDED_ERRORS ||
        dup(CHANNEL) != SPARE_CHANNEL || dup(CHANNEL) != DECOYS ||
        open("/proc/self/exe", O_PATH) != PROGRAM || setsid() < 0)
        _exit(1);
    script_run(script, user, SPARE_CHANNEL);
}

int worker_start(struct probe_sandbox *sandbox)
{
    AUTO_SCRIPT struct script script = {0};
    write_script(&sandbox->launch, &script);
    int ends[2], passed[] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make a channel to the sandbox");
    AUTO_CLOSE int ours = ends[0];
    pid_t worker = fork();
    if (worker == 0)
        become_worker(&script, &sandbox->launch.identity, ends[1]);
    close_descriptor(&ends[1]);
    if (worker < 0)
        return fail_errno("cannot start a process");
    sandbox->worker = worker;
    sandbox->channel = take_descriptor(&ours);
    int result = receive_report(sandbox->channel, passed);
    sandbox->decoys = passed[0];
    sandbox->listeners = passed[1];
    return result;
}

int worker_release(const struct probe_sandbox *sandbox)
{
    send(sandbox->channel, "", 1, MSG_NOSIGNAL);
    return receive_report(sandbox->channel, NULL);
}
