// From the end of all privileges to the command's first instruction.
#include <signal.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "control/launch_protocol.h"
#include "host/process.h"
#include "launch/helper/helper.h"

static int launcher;
static char sandbox[64];
static sigset_t blocked;
static int exit_status = STATUS_CANNOT_ENFORCE;

static int step_mkdir(char **operands)
{
    return directory_make(operands[0], 0700);
}

static int step_write(char **operands)
{
    return file_replace(operands[0], operands[1], 0600);
}

// After "confine", so the kernel judges the read.
static int step_copy(char **operands)
{
    AUTO_BUFFER struct buffer contents = {0};
    TRY(file_read(AT_FDCWD, operands[0], SIZE_MAX, &contents));
    AUTO_CLOSE int copy = open(operands[1], O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return copy < 0 || descriptor_write(copy, contents.bytes, contents.length) < 0
               ? fail_errno("cannot copy %s", operands[0])
               : 0;
}

// By its slot and not its path, where the host's own file shows again if the host replaces it.
static int step_fill(char **operands)
{
    AUTO_FREE char *path = descriptor_path(slot_get(operands[0], SLOT_COPY));
    return file_write(AT_FDCWD, path, operands[1]);
}

static int step_chdir(char **operands)
{
    return chdir(operands[0]) < 0 ? fail_errno("cannot start in %s", operands[0]) : 0;
}

static int step_descriptor(char **operands)
{
    int number = (int)strtol(operands[1], NULL, 10);
    return dup2(slot_get(operands[0], SLOT_COPY), number) < 0 || fcntl(number, F_SETFD, 0) < 0
               ? fail_errno("cannot pass a descriptor on")
               : 0;
}

// Running a setuid program has reset the first two.
static int step_restore_process(char **operands)
{
    struct rlimit stack;
    getrlimit(RLIMIT_STACK, &stack);
    stack.rlim_cur = strtoull(operands[0], NULL, 10);
    if (setrlimit(RLIMIT_STACK, &stack) < 0)
        return fail_errno("cannot restore the limit on the stack");
    personality(strtoul(operands[1], NULL, 10));
    uint64_t signals = strtoull(operands[2], NULL, 10);
    for (int number = 1; number < NSIG; number++)
        if (signals >> (number - 1) & 1)
            sigaddset(&blocked, number);
    return 0;
}

static int step_confine(char **operands)
{
    struct launch_report ready = {.has_user_namespace = authority == IN_NAMESPACE};
    if (send(launcher, &ready, sizeof ready, MSG_NOSIGNAL) < 0 ||
        recv(launcher, sandbox, sizeof sandbox - 1, 0) <= 0)
        return fail(EPIPE, "the launcher has given up");
    if (process_is_confined())
        return 0;
    return fail(
        ENOSYS,
        "cannot enforce, so nothing was run: the kernel did not refuse a canary; see `picket doctor`");
}

static int step_exec(char **operands)
{
    strings argv = {0}, environment = {0};
    char **word = operands + 2;
    for (unsigned long count = strtoul(operands[1], NULL, 10); count && *word; count--)
        strings_keep(&argv, *word++);
    for (; *word; word++)
        strings_keep(&environment, *word);
    if (*sandbox)
        strings_keep(&environment, format_string(SANDBOX_VARIABLE "=%s", sandbox));
    strings_keep(&argv, NULL);
    strings_keep(&environment, NULL);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    // Like a shell, this has sh run a script that has no "#!" line.
    execvpe(operands[0], argv.items, environment.items);
    exit_status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_DENIED;
    return fail_errno("cannot run %s", argv.items[0] ? argv.items[0] : operands[0]);
}

static const struct step job_steps[] = {
    {"mkdir", 1, step_mkdir},
    {"write", 2, step_write},
    {"fill", 2, step_fill},
    {"chdir", 1, step_chdir},
    {"descriptor", 2, step_descriptor},
    {"restore-process", 3, step_restore_process},
    {"confine", 0, step_confine},
    {"prune", 1, step_prune},
    {"link", 2, step_link},
    {"copy", 2, step_copy},
    {"unlink", 2, step_unlink},
    {"write-marks", 1, step_write_marks},
    {"cover", 2, step_cover},
    {"directory", 1, step_directory},
    {"exec", 2, step_exec},
};

static int run(int job)
{
    static struct buffer text;
    static strings words;
    TRY(descriptor_read(job, SIZE_MAX, &text));
    close(job);
    for (size_t at = 0; at < text.length; at += strlen(text.bytes + at) + 1)
        strings_keep(&words, text.bytes + at);
    strings_keep(&words, NULL);
    // The daemon also ends the sandbox when its launcher dies, but it may be down.
    if (chdir("/") < 0 || fcntl(launcher, F_SETFD, FD_CLOEXEC) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return fail_errno("cannot tie the command to its launcher");
    return steps_take(job_steps, ARRAY_LENGTH(job_steps), words.items);
}

int job_run(int job, int channel)
{
    launcher = channel;
    return run(job) < 0 ? exit_status : 0;
}
