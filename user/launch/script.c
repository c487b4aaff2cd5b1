#include "launch/script.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "host/process.h"

void script_add_step(struct script *script, const char *const *words)
{
    for (; *words; words++)
        strings_add(&script->steps, *words);
}

void script_add_job(struct script *script, const char *const *words)
{
    for (; *words; words++)
        buffer_add(&script->job, *words, strlen(*words) + 1);
}

const char *script_next_slot(struct script *script)
{
    return strings_format(&script->slots, "%zu", script->slots.count);
}

const char *script_open(struct script *script, const char *step, const char *path)
{
    script_step(script, step, path);
    return script_next_slot(script);
}

void script_exec(struct script *script, const char *file, char *const *argv, char *const *environment)
{
    size_t count = 0;
    while (argv[count])
        count++;
    AUTO_FREE char *spelt = format_string("%zu", count);
    script_job(script, "exec", file, spelt);
    script_add_job(script, (const char *const *)argv);
    script_add_job(script, (const char *const *)environment);
}

struct helper_call {
    int channel, job;
    bool forgoes_rights;
    strings argv;
};

static void helper_call_free(struct helper_call *call)
{
    close_descriptor(&call->job);
    strings_free(&call->argv);
}

// The command's environment travels in the job, since a setuid program's own is censored.
static int prepare_call(const struct script *script, const struct identity *user, int channel,
                        struct helper_call *call)
{
    *call = (struct helper_call){channel, memfd_create("picket-job", MFD_CLOEXEC), script->forgoes_rights};
    if (call->job < 0)
        return fail_errno("cannot prepare " LAUNCH_HELPER);
    TRY(descriptor_write(call->job, script->job.bytes, script->job.length));
    lseek(call->job, 0, SEEK_SET);
    strings_keep(&call->argv, process_sibling(LAUNCH_HELPER));
    strings_format(&call->argv, "%d", channel);
    strings_format(&call->argv, "%d", call->job);
    strings_format(&call->argv, "%u", user->uid);
    strings_format(&call->argv, "%u", user->gid);
    strings_add_copies(&call->argv, &script->steps);
    strings_keep(&call->argv, NULL);
    return 0;
}

// Only system calls, as the memory may be the parent's. Returns errno.
static int exec_helper(const struct helper_call *call)
{
    if (fcntl(call->channel, F_SETFD, 0) < 0 || fcntl(call->job, F_SETFD, 0) < 0 ||
        (call->forgoes_rights && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0))
        return errno;
    identity_resume_own_rights();
    execve(call->argv.items[0], call->argv.items, (char *[]){NULL});
    return errno;
}

static int fail_to_run(const struct helper_call *call, int error)
{
    return fail(ECHILD, "cannot run %s (%s). Fix: install all of picket's programs in one directory",
                call->argv.items[0], strerror(error));
}

void script_run(const struct script *script, const struct identity *user, int channel)
{
    struct helper_call call;
    if (prepare_call(script, user, channel, &call) == 0)
        fail_to_run(&call, exec_helper(&call));
    struct launch_report report = {.status = STATUS_CANNOT_ENFORCE};
    snprintf(report.cause, sizeof report.cause, "%s", error_message());
    send(channel, &report, sizeof report, MSG_NOSIGNAL);
    _exit(report.status);
}

// vfork copies no page tables. posix_spawn could neither set no_new_privs nor ignore a signal.
// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
static pid_t spawn(const struct helper_call *call, bool ignores_children)
{
    volatile int error = 0;
    pid_t child = vfork();
    if (child == 0) {
        if (ignores_children)
            signal(SIGCHLD, SIG_IGN);
        error = exec_helper(call);
        _exit(STATUS_CANNOT_ENFORCE);
    }
    if (child < 0)
        return fail_errno("cannot start a process");
    if (!error)
        return child;
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return fail_to_run(call, error);
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)

pid_t script_start(const struct script *script, const struct identity *user, int *channel)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot start a process");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    CLEANUP(helper_call_free) struct helper_call call;
    TRY(prepare_call(script, user, theirs, &call));
    pid_t child = spawn(&call, script->ignores_children);
    TRY(child);
    *channel = take_descriptor(&ours);
    return child;
}

int script_hear(int channel, int silence, bool *has_user_namespace)
{
    struct launch_report report;
    if (TEMP_FAILURE_RETRY(recv(channel, &report, sizeof report, 0)) != sizeof report)
        return silence;
    error_set("%s", report.cause);
    *has_user_namespace |= report.has_user_namespace;
    return report.status;
}

const char *script_obstacle(void)
{
    if (getuid() == 0)
        return NULL;
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return "this process has no_new_privs";
    AUTO_FREE char *helper = process_sibling(LAUNCH_HELPER);
    struct stat status;
    struct statvfs filesystem;
    if (stat(helper, &status) < 0 || status.st_uid != 0 || !(status.st_mode & S_ISUID))
        return LAUNCH_HELPER " is not setuid root, as `sudo make install` leaves it";
    bool is_nosuid = statvfs(helper, &filesystem) == 0 && (filesystem.f_flag & ST_NOSUID);
    return is_nosuid ? LAUNCH_HELPER " is on a nosuid mount" : NULL;
}

void script_free(struct script *script)
{
    strings_free(&script->steps);
    strings_free(&script->slots);
    buffer_free(&script->job);
}
