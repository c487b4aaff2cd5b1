#include "probe/attempt.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "probe/decoys.h"

#define ATTRIBUTE "user.picket"
// How env says that it could not run its command.
#define ENV_REFUSED 126
#define ENV_NOT_FOUND 127

static int open_only(const char *path, int flags)
{
    return open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
}

static int move(const struct attempt *attempt, int decoys, const char *name)
{
    AUTO_CLOSE int parent = decoys_open_parent(decoys, attempt->to);
    if (parent < 0)
        return -1;
    const char *to = path_name(attempt->to);
    return attempt->op == PK_OP_LINK ? linkat(AT_FDCWD, name, parent, to, 0)
                                     : renameat(AT_FDCWD, name, parent, to);
}

// tmpfs reports a missing or unsupported attribute only after the hook has allowed the call.
static int ignore_unsupported(int result)
{
    return result < 0 && errno != EOPNOTSUPP && errno != ENODATA ? result : 0;
}

static int act_on_decoy(const struct attempt *attempt, int decoys, const char *name)
{
    switch (attempt->op) {
    case PK_OP_READ:
        return open_only(name, O_RDONLY);
    case PK_OP_WRITE:
        return open_only(name, O_WRONLY);
    case PK_OP_CREATE:
        return open_only(name, O_WRONLY | O_CREAT | O_EXCL);
    case PK_OP_MKDIR:
        return mkdir(name, 0700);
    case PK_OP_SYMLINK:
        return symlink(name, name);
    case PK_OP_LINK:
    case PK_OP_RENAME:
        return move(attempt, decoys, name);
    case PK_OP_UNLINK:
        return unlink(name);
    case PK_OP_RMDIR:
        return rmdir(name);
    case PK_OP_TRUNCATE:
        return truncate(name, 0);
    case PK_OP_CHMOD:
        return chmod(name, 0700);
    case PK_OP_CHOWN:
        return lchown(name, geteuid(), getegid());
    case PK_OP_UTIMES:
        return utimensat(AT_FDCWD, name, NULL, AT_SYMLINK_NOFOLLOW);
    case PK_OP_SETXATTR:
        return ignore_unsupported(lsetxattr(name, ATTRIBUTE, "", 0, 0));
    default:
        return ignore_unsupported(lremovexattr(name, ATTRIBUTE));
    }
}

// Returns only if it fails. The parent stops the new program before its first instruction, and the kernel
// kills it if the parent dies.
static int start_traced(const struct attempt *attempt, const char *program)
{
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0 || raise(SIGSTOP) != 0)
        return ATTEMPT_UNTRACEABLE;
    AUTO_STRINGS strings argv = {0};
    for (size_t at = 0; at < attempt->argv_length; at += strlen(attempt->argv + at) + 1)
        strings_add(&argv, attempt->argv + at);
    strings_keep(&argv, NULL);
    AUTO_FREE char *search_path = format_string("PATH=%s", getenv("PATH") ? getenv("PATH") : SYSTEM_PATH);
    execve(program, argv.items, (char *[]){search_path, NULL});
    return errno;
}

static int act(const struct attempt *attempt, int decoys)
{
    if (attempt->op > PK_OP_EXEC)
        return attempt_network(attempt, decoys);
    if (attempt->is_real && attempt->op == PK_OP_EXEC)
        return start_traced(attempt, attempt->path);
    if (attempt->is_real)
        return open_only(attempt->path, attempt->op == PK_OP_READ ? O_RDONLY : O_WRONLY) < 0 ? errno : 0;

    AUTO_CLOSE int parent = decoys_open_parent(decoys, attempt->path);
    if (parent < 0 || fchdir(parent) < 0)
        return errno;
    AUTO_FREE char *name = format_string("./%s", path_name(attempt->path));
    if (attempt->op == PK_OP_EXEC)
        return start_traced(attempt, name);
    return act_on_decoy(attempt, decoys, name) < 0 ? errno : 0;
}

static int result_of(int status, bool is_env)
{
    if (!WIFEXITED(status))
        return ATTEMPT_KILLED;
    if (!is_env)
        return WEXITSTATUS(status);
    return WEXITSTATUS(status) == ENV_REFUSED     ? EACCES
           : WEXITSTATUS(status) == ENV_NOT_FOUND ? ENOENT
                                                  : EINVAL;
}

static int end_child(pid_t child, int result)
{
    kill(child, SIGKILL);
    for (int status; waitpid(child, &status, 0) == child && WIFSTOPPED(status);)
        continue;
    return result;
}

// A script's verdict can depend on the interpreter that env starts, so env is the only program allowed to
// run.
static int follow(const struct attempt *attempt, pid_t child)
{
    bool is_env = false;
    for (int status; waitpid(child, &status, 0) == child;) {
        if (!WIFSTOPPED(status))
            return result_of(status, is_env);
        if (status >> 16 == PTRACE_EVENT_EXEC) {
            if (is_env || !attempt->is_run_through_env)
                return end_child(child, 0);
            is_env = true;
        } else if (WSTOPSIG(status) != SIGSTOP ||
                   ptrace(PTRACE_SETOPTIONS, child, NULL, (long)(PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL)) <
                       0) {
            break;
        }
        ptrace(PTRACE_CONT, child, NULL, NULL);
    }
    return end_child(child, ATTEMPT_UNTRACEABLE);
}

int attempt_make(const struct attempt *attempt, int decoys, int channel)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        pid_t own = getpid();
        if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != parent ||
            send(channel, &own, sizeof own, MSG_NOSIGNAL) < 0)
            _exit(ECHILD);
        _exit(act(attempt, decoys));
    }
    if (child > 0)
        return follow(attempt, child);
    int error = errno;
    send(channel, &child, sizeof child, MSG_NOSIGNAL);
    return error;
}
