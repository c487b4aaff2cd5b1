#include "attach/target.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/process.h"

int target_from_cgroup(const char *path, pid_t preferred, struct target *target)
{
    AUTO_CLOSE int cgroup = cgroup_open(path);
    TRY(cgroup);
    target->cgroup = cgroup_path(cgroup);
    if (!target->cgroup)
        return fail(EINVAL, "%s is not under %s", path, cgroup_mount());
    if (text_equal(target->cgroup, "/"))
        return fail(EINVAL, "the root cgroup is the whole host, and cannot be confined");
    pid_t pid = preferred ? preferred : cgroup_oldest_process(cgroup);
    if (!pid)
        return 0;
    struct process process;
    TRY(process_read(pid, &process));
    target->pid = pid;
    target->uid = process.uid;
    target->root = format_string("/proc/%d/root", pid);
    TRY(process_read_list(pid, "cmdline", &target->command));
    return process_read_list(pid, "environ", &target->environment);
}

int target_from_process(pid_t pid, struct target *target)
{
    AUTO_FREE char *cgroup = cgroup_of_process(pid);
    if (!cgroup)
        return fail(ESRCH, "there is no process %d", pid);
    if (target_from_cgroup(cgroup, pid, target) < 0)
        return fail(EINVAL, "process %d is in the cgroup %s: %s", pid, cgroup, error_message());
    return 0;
}
