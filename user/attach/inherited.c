// What a target holds already, and no policy can take away: variables and open descriptors.
#include "attach/target.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/process.h"
#include "policy/credentials.h"

#define MAX_NAMED_BYTES 100

static int list_processes(const struct target *target, pid_list *pids)
{
    if (target->is_starting)
        return 0;
    AUTO_CLOSE int cgroup = cgroup_open(target->cgroup);
    return cgroup < 0 ? cgroup : cgroup_list_processes(cgroup, pids);
}

static int check_variables(const struct plan *plan, const strings *environment, const char *process_name)
{
    vector_each(variable, environment) {
        if (plan_passes_variable(plan, *variable))
            continue;
        // A program can overwrite its environment, and text with no "=" could be the secret itself.
        AUTO_FREE char *name = strchr(*variable, '=') ? must(strndup(*variable, strcspn(*variable, "=")))
                                                      : copy_string("(unnamed)");
        return fail(
            EPERM, "%s holds the credential %.*s, which attach cannot take away; start it without, %s",
            process_name, MAX_NAMED_BYTES, name,
            ceiling_passes_credential(&plan->ceiling, name) ? "or list the variable in identity.passEnv"
                                                            : "as the host's ceiling does not pass it");
    }
    return 0;
}

int inherited_check_credentials(const struct target *target, const struct plan *plan)
{
    if (target->is_starting)
        return check_variables(plan, &target->environment, target->name);
    AUTO_VECTOR pid_list pids = {0};
    TRY(list_processes(target, &pids));
    vector_each(pid, &pids) {
        AUTO_STRINGS strings environment = {0};
        int result = process_read_list(*pid, "environ", &environment);
        if (result < 0 && result != -ENOENT && result != -ESRCH)
            return result;
        AUTO_FREE char *process_name = format_string("process %d", *pid);
        TRY(check_variables(plan, &environment, process_name));
    }
    return 0;
}

static void list_open(pid_t pid, const struct plan *plan, strings *warnings)
{
    AUTO_FREE char *directory = format_string("/proc/%d/fd", pid);
    AUTO_FREE char *root = process_link(pid, "root");
    AUTO_STRINGS strings numbers = {0};
    struct process process;
    if (!root || process_read(pid, &process) < 0 || directory_list(AT_FDCWD, directory, &numbers) < 0)
        return;
    unsigned sockets = 0;
    vector_each(number, &numbers) {
        AUTO_FREE char *name = format_string("fd/%s", *number);
        AUTO_FREE char *link = path_join(directory, *number);
        AUTO_FREE char *path = process_link(pid, name);
        struct stat access, file; // The link's own mode says how the file was opened.
        if (!path || lstat(link, &access) < 0 || stat(link, &file) < 0)
            continue;
        sockets += S_ISSOCK(file.st_mode);
        if (*path != '/' || text_starts_with(path, "/memfd:"))
            continue;
        // After a chroot, the link still starts at the root of the mount namespace.
        size_t outside = root[1] && path_is_within(path, root) ? strlen(root) : 0;
        const char *seen = path[outside] ? path + outside : "/";
        bool writing = access.st_mode & S_IWUSR;
        enum pk_kind kind = S_ISDIR(file.st_mode) ? PK_KIND_DIRECTORY : PK_KIND_FILE;
        if (query_path(plan_rules(plan), seen, kind, writing).class != PK_ALLOWED)
            strings_format(warnings, "process %d (%s) already has %s open for %s, and keeps it", pid,
                           process.name, seen, writing ? "writing" : "reading");
    }
    if (sockets)
        strings_format(warnings,
                       "process %d (%s) already has %u socket%s open; connections made before now "
                       "were not judged",
                       pid, process.name, sockets, sockets == 1 ? "" : "s");
}

void inherited_list_descriptors(const struct target *target, const struct plan *plan, strings *warnings)
{
    AUTO_VECTOR pid_list pids = {0};
    list_processes(target, &pids);
    vector_each(pid, &pids)
        list_open(*pid, plan, warnings);
}
