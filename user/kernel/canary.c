#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "host/cgroup.h"
#include "host/process.h"
#include "kernel/kernel.h"

#define PATIENCE_MS 5000

// Sets the canary's wait status. It is born in the cgroup, or else moves there, which is slower.
static int run_canary(int cgroup, bool moves, int *status)
{
    AUTO_CLOSE int handle = -1;
    struct clone_args arguments = {.flags = CLONE_PIDFD | (moves ? 0 : CLONE_INTO_CGROUP),
                                   .pidfd = (uintptr_t)&handle,
                                   .exit_signal = SIGCHLD,
                                   .cgroup = (unsigned)cgroup};
    pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
    if (child == 0)
        _exit((!moves || file_write(cgroup, "cgroup.procs", "0") == 0) && process_is_confined() ? 0 : 1);
    if (child < 0)
        return fail_errno("cannot start a canary in the cgroup");
    bool finished = poll(&(struct pollfd){.fd = handle, .events = POLLIN}, 1, PATIENCE_MS) == 1;
    if (!finished)
        kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, status, 0));
    return finished ? 0 : fail(ETIMEDOUT, "the canary did not finish; is the cgroup frozen?");
}

int kernel_prove_confined(int cgroup)
{
    int status = -1;
    TRY(run_canary(cgroup, false, &status));
    // Some kernels kill what is cloned into a cgroup whose cgroup.kill was ever written, as by `stop`.
    if (WIFSIGNALED(status))
        TRY(run_canary(cgroup, true, &status));
    if (WIFSIGNALED(status))
        return fail(EINTR, "the canary was killed by signal %d", WTERMSIG(status));
    if (status != 0 && kernel_is_ftrace_off())
        return fail(
            ENODEV,
            "a canary was not refused, as kernel.ftrace_enabled is 0. Fix: sysctl kernel.ftrace_enabled=1");
    if (status != 0)
        return fail(ENOSYS, "the programs are attached, but a canary was not refused. Fix: put \"bpf\" in "
                            "the kernel's lsm= list, "
                            "and run picket in the host's cgroup namespace");
    return 0;
}

int kernel_prove_enforcing(struct kernel *kernel)
{
    struct pk_sandbox *slot = &kernel->slots[PK_MAX_SANDBOXES];
    if (slot->serial) { // A daemon was killed during its proof.
        AUTO_CLOSE int left = cgroup_open_id(slot->cgroup_id);
        kernel_release(kernel, slot);
        cgroup_remove(left);
    }
    AUTO_FREE char *path = format_string("/" CGROUP_MIRROR "/canary-%d", getpid());
    AUTO_CLOSE int cgroup = cgroup_make(path);
    TRY(cgroup);
    struct pk_sandbox canary = {.serial = 1, .cgroup_id = cgroup_id(cgroup), .depth = cgroup_depth(path)};
    int result = kernel_fill_slot(kernel, PK_MAX_SANDBOXES, &canary);
    if (result == 0)
        result = kernel_confine(kernel, slot);
    if (result == 0)
        result = kernel_prove_confined(cgroup);
    kernel_release(kernel, slot);
    cgroup_remove(cgroup);
    return result;
}
