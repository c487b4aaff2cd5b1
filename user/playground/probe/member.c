// A stage's first process. It never runs another program, so it takes no right from the policy.
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/error.h"
#include "base/files.h"
#include "base/packet.h"
#include "host/process.h"
#include "playground/probe/decoys.h"
#include "playground/probe/stage.h"

#define CHANNEL 0

// Empty when all is well.
struct complaint {
    char cause[1024];
};

// Attaches the descriptor unless it is negative.
static void tell(const char *cause, int descriptor)
{
    struct complaint complaint = {0};
    snprintf(complaint.cause, sizeof complaint.cause, "%s", cause);
    packet_send(CHANNEL, (struct packet){&complaint, sizeof complaint, &descriptor, descriptor >= 0}, 0);
}

static int hear(int channel, int *descriptor)
{
    struct complaint complaint;
    if (packet_receive(channel,
                       &(struct packet){&complaint, sizeof complaint, descriptor, descriptor != NULL},
                       0) != sizeof complaint)
        return fail(ECHILD, "the sandbox's first process ended while it was being set up");
    return *complaint.cause ? fail(EPERM, "%s", complaint.cause) : 0;
}

static int leave_network(void)
{
    AUTO_CLOSE int control = unshare(CLONE_NEWNET) < 0 ? -1 : socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    return control < 0 || ioctl(control, SIOCSIFFLAGS, &loopback) < 0
               ? fail_errno("cannot make a network namespace, which keeps probes from real hosts")
               : 0;
}

// Returns the decoys.
static int set_up(const struct launch *launch)
{
    TRY(mounts_make(launch));
    TRY(leave_network());
    AUTO_CLOSE int decoys = decoys_mount();
    TRY(decoys);
    TRY(identity_become(&launch->identity));
    if (chdir(launch->plan.context.workspace) < 0 && chdir("/") < 0)
        return fail_errno("cannot enter the root directory");
    if (setsid() < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return fail_errno("cannot give up gaining privileges");
    return take_descriptor(&decoys);
}

static _Noreturn void serve(const struct launch *launch, int channel)
{
    interruption_stop_watching();
    // A file that a process holds, it may open again whatever the policy says. But env needs somewhere to
    // complain, or its exit status is about that.
    if (dup2(channel, CHANNEL) < 0 || close_range(CHANNEL + 1, ~0U, 0) < 0 ||
        memfd_create("discarded", 0) != STDOUT_FILENO || dup(STDOUT_FILENO) != STDERR_FILENO)
        _exit(1);
    int decoys = set_up(launch);
    tell(decoys < 0 ? error_message() : "", decoys);
    struct order *order = allocate(sizeof *order);
    if (decoys < 0 || recv(CHANNEL, order, 1, 0) <= 0)
        _exit(1);
    bool is_confined = process_is_confined();
    tell(is_confined ? "" : "the kernel did not refuse a canary; see `picket doctor`", -1);
    while (is_confined && recv(CHANNEL, order, sizeof *order, 0) > 0) {
        int ending = attempt_make(order, decoys, CHANNEL);
        send(CHANNEL, &ending, sizeof ending, MSG_NOSIGNAL);
    }
    _exit(0);
}

int member_start(struct stage *stage)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make a channel to the sandbox");
    AUTO_CLOSE int ours = ends[0];
    pid_t member = fork();
    if (member == 0)
        serve(&stage->launch, ends[1]);
    close_descriptor(&ends[1]);
    if (member < 0)
        return fail_errno("cannot start a process");
    stage->member = member;
    stage->channel = take_descriptor(&ours);
    stage->decoys = -1;
    return hear(stage->channel, &stage->decoys);
}

int member_release(const struct stage *stage)
{
    send(stage->channel, "", 1, MSG_NOSIGNAL);
    return hear(stage->channel, NULL);
}
