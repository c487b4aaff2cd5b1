// usage: killer PID TEXT N
// Traces a process. Once it has received, or is about to write, something that holds TEXT, lets N calls that
// change anything succeed, and kills it just before the next. The reply to that request is the last chance.
// Prints "ready" once it is tracing, and then "reply" or the number of the call that was not made.
#include <fcntl.h>
#include <linux/bpf.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

static bool is_write(const struct __ptrace_syscall_info *call)
{
    switch (call->entry.nr) {
    case SYS_openat:
        return call->entry.args[2] & O_CREAT;
    case SYS_bpf:
        return call->entry.args[0] == BPF_MAP_UPDATE_ELEM || call->entry.args[0] == BPF_MAP_DELETE_ELEM;
#ifdef SYS_rename
    case SYS_rename:
    case SYS_link:
    case SYS_unlink:
    case SYS_mkdir:
    case SYS_rmdir:
#endif
    case SYS_renameat:
    case SYS_renameat2:
    case SYS_linkat:
    case SYS_unlinkat:
    case SYS_mkdirat:
    case SYS_write:
    case SYS_pwrite64:
    case SYS_ftruncate:
    case SYS_sendto:
    case SYS_sendmsg:
        return true;
    default:
        return false;
    }
}

static bool holds(pid_t pid, unsigned long long address, unsigned long long length, const char *text)
{
    static char bytes[4096];
    struct iovec here = {bytes, sizeof bytes}, there = {(void *)address, length};
    ssize_t copied = process_vm_readv(pid, &here, 1, &there, 1, 0);
    return copied > 0 && memmem(bytes, (size_t)copied, text, strlen(text));
}

// Signals go on to the process.
static bool next_call(pid_t pid, struct __ptrace_syscall_info *call)
{
    for (int status; waitpid(pid, &status, __WALL) == pid && WIFSTOPPED(status);) {
        if (WSTOPSIG(status) == (SIGTRAP | 0x80))
            return ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof *call, call) > 0;
        ptrace(PTRACE_SYSCALL, pid, 0, status >> 16 ? 0 : WSTOPSIG(status));
    }
    return false;
}

int main(int argc, char **argv)
{
    pid_t pid = argc == 4 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
    if (!pid || ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_TRACESYSGOOD) < 0 ||
        ptrace(PTRACE_INTERRUPT, pid, 0, 0) < 0)
        return 2;
    puts("ready");
    fflush(stdout);
    long allowed = strtol(argv[3], NULL, 10), made = -1;
    long long client = -1;
    for (struct __ptrace_syscall_info call, entered = {0}; next_call(pid, &call);
         ptrace(PTRACE_SYSCALL, pid, 0, 0)) {
        if (call.op == PTRACE_SYSCALL_INFO_ENTRY)
            entered = call;
        long long descriptor = (long long)entered.entry.args[0];
        unsigned long long address = entered.entry.args[1];
        if (call.op == PTRACE_SYSCALL_INFO_EXIT) {
            made += made >= 0 && is_write(&entered) && !call.exit.is_error;
            // A long request comes in parts, and the count starts after the last.
            if (entered.entry.nr == SYS_recvfrom && call.exit.rval > 0 &&
                (descriptor == client ||
                 (made < 0 && holds(pid, address, (size_t)call.exit.rval, argv[2])))) {
                client = descriptor;
                made = 0;
            }
            continue;
        }
        if (made < 0 && call.entry.nr == SYS_write && holds(pid, address, call.entry.args[2], argv[2]))
            made = 0;
        bool is_reply = call.entry.nr == SYS_sendmsg && descriptor == client;
        if (is_reply || (made == allowed && is_write(&call))) {
            kill(pid, SIGKILL);
            printf(is_reply ? "reply\n" : "%llu\n", (unsigned long long)call.entry.nr);
            return 0;
        }
    }
    return 1;
}
