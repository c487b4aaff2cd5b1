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
#include "base/text.h"
#include "probe/decoys.h"

#define ATTRIBUTE "user.picket"
// How env says that it could not run its command.
#define ENV_REFUSED 126
#define ENV_NOT_FOUND 127

static int open_only(const char *path, int flags)
{
    return open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
}

static int move(const struct order *order, int decoys, const char *name)
{
    AUTO_CLOSE int parent = decoys_open_parent(decoys, order->to);
    if (parent < 0)
        return -1;
    const char *to = path_name(order->to);
    return order->op == PK_OP_LINK ? linkat(AT_FDCWD, name, parent, to, 0)
                                   : renameat(AT_FDCWD, name, parent, to);
}

// The hook has had its say before tmpfs finds that it has no such attribute, or keeps none.
static int past_the_hook(int result)
{
    return result < 0 && errno != EOPNOTSUPP && errno != ENODATA ? result : 0;
}

static int act_on_decoy(const struct order *order, int decoys, const char *name)
{
    switch (order->op) {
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
        return move(order, decoys, name);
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
        return past_the_hook(lsetxattr(name, ATTRIBUTE, "", 0, 0));
    default:
        return past_the_hook(lremovexattr(name, ATTRIBUTE));
    }
}

// Returns only if it fails. The parent stops the new program before its first instruction, and the kernel
// kills it if the parent dies.
static int start_traced(const struct order *order, const char *program)
{
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0 || raise(SIGSTOP) != 0)
        return ATTEMPT_UNTRACEABLE;
    AUTO_STRINGS strings argv = {0};
    for (size_t at = 0; at < order->argv_length; at += strlen(order->argv + at) + 1)
        strings_keep(&argv, copy_string(order->argv + at));
    strings_keep(&argv, NULL);
    AUTO_FREE char *search_path = format_string("PATH=%s", getenv("PATH") ? getenv("PATH") : SYSTEM_PATH);
    execve(program, argv.items, (char *[]){search_path, NULL});
    return errno;
}

static int act(const struct order *order, int decoys)
{
    if (order->op > PK_OP_EXEC)
        return attempt_network(order, decoys);
    if (order->is_real && order->op == PK_OP_EXEC)
        return start_traced(order, order->path);
    if (order->is_real)
        return open_only(order->path, order->op == PK_OP_READ ? O_RDONLY : O_WRONLY) < 0 ? errno : 0;

    AUTO_CLOSE int parent = decoys_open_parent(decoys, order->path);
    if (parent < 0 || fchdir(parent) < 0)
        return errno;
    AUTO_FREE char *name = format_string("./%s", path_name(order->path));
    if (order->op == PK_OP_EXEC)
        return start_traced(order, name);
    return act_on_decoy(order, decoys, name) < 0 ? errno : 0;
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

// A script's verdict can lie with the interpreter that env starts for it, so env alone gets to run.
static int follow(const struct order *order, pid_t child)
{
    bool is_env = false;
    for (int status; waitpid(child, &status, 0) == child;) {
        if (!WIFSTOPPED(status))
            return result_of(status, is_env);
        if (status >> 16 == PTRACE_EVENT_EXEC) {
            if (is_env || !order->is_run_through_env)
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

int attempt_make(const struct order *order, int decoys, int channel)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        pid_t own = getpid();
        if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != parent ||
            send(channel, &own, sizeof own, MSG_NOSIGNAL) < 0)
            _exit(ECHILD);
        _exit(act(order, decoys));
    }
    if (child > 0)
        return follow(order, child);
    int error = errno;
    send(channel, &child, sizeof child, MSG_NOSIGNAL);
    return error;
}
