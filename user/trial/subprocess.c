#include "trial/subprocess.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "control/launch_protocol.h"

static sigset_t awaited, former_mask;
static int interruption;
static pid_t parent;

void subprocess_init(int other_ending)
{
    const int endings[] = {SIGINT, SIGTERM, SIGHUP, other_ending};
    parent = getpid();
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t index = 0; index < ARRAY_LENGTH(endings); index++) {
        struct sigaction action;
        // nohup is obeyed.
        if (sigaction(endings[index], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&awaited, endings[index]);
    }
    sigprocmask(SIG_BLOCK, &awaited, &former_mask);
}

void subprocess_restore_signals(void)
{
    sigprocmask(SIG_SETMASK, &former_mask, NULL);
}

void subprocess_wait(int milliseconds)
{
    struct timespec time = {milliseconds / 1000, milliseconds % 1000 * (long)NS_PER_MS};
    for (int signal; (signal = sigtimedwait(&awaited, NULL, &time)) > 0; time = (struct timespec){0})
        if (signal != SIGCHLD && !interruption)
            interruption = signal;
}

int subprocess_interruption(void)
{
    subprocess_wait(0);
    return interruption;
}

int subprocess_fork(int input, int output, int errors)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    fflush(stdout);
    pid_t child = nothing < 0 ? -1 : fork();
    if (child < 0)
        return fail_errno("cannot start a process");
    if (child == 0) {
        if (setsid() < 0 || dup2(input < 0 ? nothing : input, STDIN_FILENO) < 0 ||
            dup2(output, STDOUT_FILENO) < 0 || dup2(errors, STDERR_FILENO) < 0)
            _exit(STATUS_NOT_FOUND);
        subprocess_restore_signals();
    }
    return child;
}

void subprocess_die_with_parent(void)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
}

int subprocess_exec(const struct identity *user, const char *directory, char **argv)
{
    if (user->is_borrowed && user->home)
        setenv("HOME", user->home, true);
    TRY(identity_become(user));
    subprocess_die_with_parent();
    if (!directory || chdir(directory) == 0)
        execvp(argv[0], argv);
    return fail_errno("cannot run %s", argv[0]);
}

void subprocess_signal_group(pid_t child, int signal)
{
    // It may not have made its group yet.
    if (kill(-child, signal) < 0)
        kill(child, signal);
}

int subprocess_end(pid_t child)
{
    // Kill before reaping, while the process group's id cannot be reused.
    subprocess_signal_group(child, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int subprocess_open_log(const char *path)
{
    int log = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    return log < 0 ? fail_errno("cannot make %s", path) : log;
}
