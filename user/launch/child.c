#include "launch/child.h"

#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "control/message.h"
#include "host/process.h"

// From the child: status 0 when it is ready, and otherwise why it gives up.
struct report {
    int status;
    char cause[1024];
};

static _Noreturn void give_up(int channel, int status)
{
    struct report report = {.status = status};
    snprintf(report.cause, sizeof report.cause, "%s", error_message());
    send(channel, &report, sizeof report, MSG_NOSIGNAL);
    _exit(status);
}

static int set_up(const struct launch *launch)
{
    TRY(mounts_make(launch));
    TRY(identity_become(&launch->identity));
    if (chdir(launch->start_directory) < 0)
        return fail_errno("cannot start in %s", launch->start_directory);
    // The daemon also ends the sandbox when we die, but it may be down.
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return fail_errno("cannot give up gaining privileges");
    return 0;
}

static _Noreturn void become_command(struct launch *launch, int channel, const sigset_t *mask)
{
    char sandbox[64] = {0};
    if (set_up(launch) < 0)
        give_up(channel, STATUS_CANNOT_ENFORCE);
    if (send(channel, &(struct report){0}, sizeof(struct report), MSG_NOSIGNAL) < 0 ||
        recv(channel, sandbox, sizeof sandbox - 1, 0) <= 0)
        _exit(STATUS_CANNOT_ENFORCE);
    if (!process_is_confined()) {
        error_set(
            "cannot enforce, so nothing was run: the kernel did not refuse a canary; see `picket doctor`");
        give_up(channel, STATUS_CANNOT_ENFORCE);
    }
    seeds_link(launch);
    environment_set(&launch->environment, SANDBOX_VARIABLE, sandbox);
    strings_keep(&launch->environment, NULL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    // Like a shell, this has sh run a script that has no "#!" line.
    execvpe(launch->plan.context.launched_file, launch->argv, launch->environment.items);
    int error = -fail_errno("cannot run %s", launch->argv[0]);
    give_up(channel, error == ENOENT ? STATUS_NOT_FOUND : STATUS_DENIED);
}

// Returns the child's status, or `silence` if it closed the channel without a word.
static int hear_report(const struct child *child, int silence)
{
    struct report report;
    if (TEMP_FAILURE_RETRY(recv(child->channel, &report, sizeof report, 0)) != sizeof report)
        return silence;
    error_set("%s", report.cause);
    return report.status;
}

int child_start(struct launch *launch, struct child *child)
{
    int ends[2];
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    // If it were ignored, the kernel would discard the command's status.
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
    child->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (child->signals < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
        (child->pid = fork()) < 0)
        return fail_errno("cannot start a process");
    close(ends[child->pid ? 1 : 0]);
    if (child->pid == 0) {
        signal(SIGCHLD, on_child);
        become_command(launch, ends[1], &before);
    }
    child->channel = ends[0];
    error_set("the command's process ended while it was being set up");
    if (hear_report(child, STATUS_CANNOT_ENFORCE) == 0)
        return 0;
    child_abandon(child);
    return -ECHILD;
}

int child_release(struct child *child, const char *sandbox)
{
    send(child->channel, sandbox, strlen(sandbox), MSG_NOSIGNAL);
    int status = hear_report(child, 0);
    close_descriptor(&child->channel);
    return status;
}

void child_abandon(struct child *child)
{
    close_descriptor(&child->channel);
    TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
}

// So that the shell sees its job stop. The SIGCONT that ends this is passed on like any other signal.
static void stop_too(int signal)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

// What a terminal sends reaches the command by itself, but for the hang-up that only a session's leader gets.
static bool is_for_command(const struct signalfd_siginfo *received)
{
    if (received->ssi_code == SI_KERNEL)
        return (received->ssi_signo == SIGHUP || received->ssi_signo == SIGCONT) && getsid(0) == getpid();
    return received->ssi_code <= 0 && (pid_t)received->ssi_pid != getpid();
}

bool child_wait(struct child *child, int timeout_ms)
{
    poll(&(struct pollfd){.fd = child->signals, .events = POLLIN}, 1, timeout_ms);
    for (struct signalfd_siginfo received; read(child->signals, &received, sizeof received) > 0;)
        if (received.ssi_signo == WAKE_SIGNAL && received.ssi_code == SI_QUEUE &&
            received.ssi_int == WAKE_VALUE)
            child->has_alerted = true;
        else if (is_for_command(&received))
            kill(child->pid, (int)received.ssi_signo);
    int status;
    if (waitpid(child->pid, &status, WNOHANG | WUNTRACED) <= 0)
        return false;
    if (WIFSTOPPED(status)) {
        if (WSTOPSIG(status) != SIGSTOP)
            stop_too(WSTOPSIG(status));
        return false;
    }
    child->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}
