#include "launch/child.h"

#include <poll.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "control/message.h"
#include "launch/briefing.h"
#include "launch/cache_links.h"

#define PERSONALITY_QUERY 0xffffffff

static void keep_process_settings(struct script *script)
{
    struct rlimit stack = {0};
    getrlimit(RLIMIT_STACK, &stack);
    sigset_t mask;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    unsigned long long blocked = 0;
    for (int number = 1; number < NSIG; number++)
        blocked |= (unsigned long long)(sigismember(&mask, number) == 1) << (number - 1);
    AUTO_FREE char *limit = format_string("%llu", (unsigned long long)stack.rlim_cur);
    AUTO_FREE char *flags = format_string("%d", personality(PERSONALITY_QUERY));
    AUTO_FREE char *signals = format_string("%llu", blocked);
    script_job(script, "restore-process", limit, flags, signals);
}

static void write_script(struct launch *launch, struct script *script)
{
    mounts_plan(launch, script);
    briefing_plan_files(launch, script);
    keep_process_settings(script);
    script_job(script, "chdir", launch->start_directory, "confine");
    settings_plan_links(launch, script);
    signing_plan(launch, script);
    cache_seeds_plan(launch, script);
    cache_links_plan(launch, script);
    // The briefing's arguments would only crowd the user's out of the record.
    AUTO_STRINGS strings argv = {0};
    strings_add(&argv, launch->argv[0]);
    briefing_list_arguments(launch, &argv);
    for (char **word = launch->argv + 1; *word; word++)
        strings_add(&argv, *word);
    strings_keep(&argv, NULL);
    environment_set(&launch->environment, SANDBOX_VARIABLE, NULL);
    strings_keep(&launch->environment, NULL);
    script_exec(script, launch->plan.context.launched_file, argv.items, launch->environment.items);
    launch->environment.count--;
}

static void explain_user_namespace(const struct script *script)
{
    const char *cause = script->forgoes_rights ? script->forgoes_rights : script_obstacle();
    say("%s, so the command runs in a user namespace, where other users and groups look like nobody",
        cause ? cause : "this process is traced, or kept from gaining capabilities");
}

int child_start(struct launch *launch, struct child *child)
{
    struct script *script = &launch->script;
    write_script(launch, script);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    child->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (child->signals < 0)
        return fail_errno("cannot start a process");
    child->pid = script_start(script, &launch->identity, &child->channel);
    TRY(child->pid);
    error_set("the command's process ended while it was being set up");
    bool has_user_namespace = false;
    if (script_hear(child->channel, STATUS_CANNOT_ENFORCE, &has_user_namespace) != 0) {
        if (script->forgoes_rights)
            error_set("%s, which takes a user namespace or sudo: %s", script->forgoes_rights,
                      error_message());
        child_abandon(child);
        return -ECHILD;
    }
    if (has_user_namespace && !launch->is_quiet)
        explain_user_namespace(script);
    return 0;
}

void child_release(const struct child *child, const char *sandbox)
{
    send(child->channel, sandbox, strlen(sandbox), MSG_NOSIGNAL);
}

bool child_has_started(struct child *child)
{
    int status = script_hear(child->channel, 0, &(bool){false});
    close_descriptor(&child->channel);
    return !status;
}

void child_abandon(struct child *child)
{
    close_descriptor(&child->channel);
    TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
}

void child_stop_too(int signal)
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
    child->stopped_by = 0;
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
        child->stopped_by = WSTOPSIG(status) == SIGSTOP ? 0 : WSTOPSIG(status);
        return false;
    }
    child->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}
