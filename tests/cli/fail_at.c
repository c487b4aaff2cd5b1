// Runs a program, and makes one of its steps go wrong. A step is a system call that changes a file.
//
//     fail_at kill|term|once|full STEP PROGRAM ARGUMENT...
//
// "kill" and "term" signal it just before that step, counted from 1. With "once" the step fails for lack of
// room, and with "full" so does every later one that takes any. Step 0 never comes. If the step came, the
// last line on stderr says so. Root runs the program with no capability, so modes bind it as they do a user.
// With NO_TMPFILE set, O_TMPFILE fails as it does on NFS.
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"

#define UNNAMED (O_TMPFILE & ~O_DIRECTORY)

static const struct call {
    unsigned number;
    bool takes_room;
} calls[] = {
    {SYS_openat, true},   {SYS_write, true},     {SYS_pwrite64, true},  {SYS_sendfile, true},
    {SYS_mkdirat, true},  {SYS_mknodat, true},   {SYS_linkat, true},    {SYS_symlinkat, true},
    {SYS_renameat, true}, {SYS_renameat2, true}, {SYS_fsetxattr, true}, {SYS_fsync, true},
    {SYS_syncfs, true},   {SYS_unlinkat},        {SYS_ftruncate},       {SYS_fchmod},
    {SYS_fchmodat},       {SYS_fchown},          {SYS_utimensat},
#ifdef SYS_rename
    {SYS_rename, true},   {SYS_mkdir, true},     {SYS_unlink},          {SYS_rmdir},
    {SYS_chmod},
#endif
};

static int listener;
static sem_t is_listening;
static atomic_bool has_come;

static void check(bool is_well, const char *what)
{
    if (is_well)
        return;
    perror(what);
    _exit(99);
}

static int install_filter(void)
{
    // Most calls are opens that create nothing. Both architectures have an argument's low half first.
    enum {
        HEAD = 5,
        COUNT = ARRAY_LENGTH(calls)
    };
    struct sock_filter code[HEAD + COUNT + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_CREAT | UNNAMED, COUNT + 2, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        [HEAD + COUNT] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    for (size_t index = 0; index < COUNT; index++)
        code[HEAD + index] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[index].number, COUNT - index, 0);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &(struct sock_fprog){ARRAY_LENGTH(code), code});
}

// A filter binds only the thread that installs it, and what that starts.
static void *run(void *argv)
{
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    check(syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, none) == 0 &&
              prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && (listener = install_filter()) >= 0,
          "fail_at: seccomp");
    sem_post(&is_listening);
    pid_t child = fork();
    if (child == 0)
        check(execv(*(char **)argv, argv) == 0, "fail_at: exec");
    int status = 0;
    check(child > 0 && waitpid(child, &status, 0) == child, "fail_at: fork");
    if (has_come)
        fputs("fail_at: the step came\n", stderr);
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

static const struct call *as_step(const struct seccomp_data *data)
{
    if (data->nr == SYS_write && data->args[0] <= STDERR_FILENO)
        return NULL;
    const struct call *call = calls;
    while (call->number != (unsigned)data->nr)
        call++;
    return call;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    check(argc > 3 && sem_init(&is_listening, 0, 0) == 0 && pthread_create(&thread, NULL, run, argv + 3) == 0,
          "fail_at");
    sem_wait(&is_listening);
    int signal = strcmp(argv[1], "kill") == 0 ? SIGKILL : strcmp(argv[1], "term") == 0 ? SIGTERM : 0;
    bool stays_full = strcmp(argv[1], "full") == 0;
    for (long left = strtol(argv[2], NULL, 10);;) {
        struct seccomp_notif request = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
            continue;
        const struct call *step = as_step(&request.data);
        bool is_now = step && --left == 0;
        has_come |= is_now;
        if (is_now && signal) {
            kill((pid_t)request.pid, signal);
            continue;
        }
        struct seccomp_notif_resp answer = {.id = request.id};
        if (is_now || (step && step->takes_room && stays_full && has_come))
            answer.error = -ENOSPC;
        else if (request.data.nr == SYS_openat && (request.data.args[2] & UNNAMED) && getenv("NO_TMPFILE"))
            answer.error = -EOPNOTSUPP;
        // No test cuts the power, and syncing a busy disk is slow.
        else if (request.data.nr != SYS_syncfs && request.data.nr != SYS_fsync)
            answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
}
