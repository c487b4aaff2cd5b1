#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/files.h"
#include "launch/helper/helper.h"

#define KEPT_RIGHTS (RIGHT(SYS_ADMIN) | RIGHT(DAC_OVERRIDE) | RIGHT(CHOWN) | RIGHT(NET_ADMIN))

enum authority authority = BY_SETUID;
static uint64_t permitted;

static uint64_t read_permitted(void)
{
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, halves);
    return (uint64_t)halves[1].permitted << 32 | halves[0].permitted;
}

void rights_use(uint64_t rights)
{
    if (authority == AS_ROOT)
        return;
    int error = errno;
    uint64_t effective = rights & permitted;
    struct __user_cap_data_struct halves[] = {{(__u32)effective, (__u32)permitted},
                                              {effective >> 32, permitted >> 32}};
    if (syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, halves) < 0)
        abort();
    errno = error;
}

static int become(uid_t uid, gid_t gid)
{
    if (prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) < 0 || setresgid(gid, gid, gid) < 0 ||
        setresuid(uid, uid, uid) < 0)
        return fail_errno("cannot become user %u", uid);
    permitted = read_permitted() & KEPT_RIGHTS;
    rights_use(0);
    return 0;
}

// The way for a caller that can gain nothing from a setuid program. Only its own ids are mapped.
static int enter_user_namespace(uid_t uid, gid_t gid)
{
    permitted = 0;
    rights_use(0);
    authority = IN_NAMESPACE;
    if (prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) < 0 || unshare(CLONE_NEWUSER) < 0)
        return fail_errno("cannot make one");
    permitted = read_permitted() & KEPT_RIGHTS;
    rights_use(0);
    AUTO_FREE char *users = format_string("%u %u 1", uid, uid);
    AUTO_FREE char *groups = format_string("%u %u 1", gid, gid);
    TRY(WITH_RIGHTS(RIGHT(SYS_ADMIN), file_write(AT_FDCWD, "/proc/self/setgroups", "deny")));
    TRY(WITH_RIGHTS(RIGHT(SYS_ADMIN), file_write(AT_FDCWD, "/proc/self/uid_map", users)));
    return WITH_RIGHTS(RIGHT(SYS_ADMIN), file_write(AT_FDCWD, "/proc/self/gid_map", groups));
}

static int unshare_mounts(void)
{
    return WITH_RIGHTS(RIGHT(SYS_ADMIN), unshare(CLONE_NEWNS | CLONE_NEWIPC)) < 0
               ? fail_errno("cannot make the namespaces for a private /tmp")
               : 0;
}

static int refuse_without_rights(void)
{
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return fail(EPERM,
                    "this process has no_new_privs, under which a private /tmp takes a user namespace, and "
                    "the host refuses that (%s). Fix: start picket without NoNewPrivileges=, or as root with "
                    "--user",
                    error_message());
    return fail(EPERM,
                "picket-launch did not get root's rights, without which a private /tmp takes a user "
                "namespace, and the host refuses that (%s). Fix: install picket as root (sudo make install), "
                "on a file system without nosuid",
                error_message());
}

int rights_begin(uid_t uid, gid_t gid)
{
    if (getuid() == 0)
        authority = uid ? FOR_ROOT : AS_ROOT;
    else if (uid != getuid() || gid != getgid())
        return fail(EPERM, "only root can run a command as another user or group");
    TRY(become(uid, gid));
    if (authority != BY_SETUID || permitted & RIGHT(SYS_ADMIN))
        return unshare_mounts();
    return enter_user_namespace(uid, gid) < 0 || unshare_mounts() < 0 ? refuse_without_rights() : 0;
}

// Capabilities go first: the daemon takes no_new_privs to mean that there is nothing left to protect.
int rights_drop(void)
{
    if (authority == BY_SETUID && setresuid(getuid(), getuid(), getuid()) < 0)
        return -EPERM;
    permitted = 0;
    rights_use(0);
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) < 0 ? -EPERM : 0;
}
