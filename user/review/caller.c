// The reviewer changes files with the rights of the thread that asked, and no more.
#include <grp.h>
#include <linux/capability.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/files.h"
#include "review/review.h"

#define MAX_STATUS_BYTES (1 << 20)
#define FILE_CAPABILITIES (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH | 1U << CAP_FOWNER)
// Of the real, effective, saved and file system ids.
#define FILE_SYSTEM_ID 3

typedef VECTOR(uint32_t) numbers;

// The low 32 bits of each number on a line of /proc/PID/status.
static numbers read_field(const struct buffer *status, const char *label, int base)
{
    numbers list = {0};
    AUTO_FREE char *start = format_string("\n%s:", label);
    char *at = strstr(buffer_text(status), start);
    for (at = at ? at + strlen(start) : NULL; at && *(at += strspn(at, " \t")) > ' ';)
        vector_push(&list, (uint32_t)strtoull(at, &at, base));
    return list;
}

static int keep_capabilities(uint32_t wanted)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[2] = {0};
    if (syscall(SYS_capget, &header, held) < 0)
        return -1;
    wanted &= held[0].permitted;
    struct __user_cap_data_struct kept[2] = {{.effective = wanted, .permitted = wanted}};
    return (int)syscall(SYS_capset, &header, kept);
}

static int take_identity(struct review *review, const struct buffer *status)
{
    AUTO_VECTOR numbers users = read_field(status, "Uid", 10);
    AUTO_VECTOR numbers groups = read_field(status, "Gid", 10);
    AUTO_VECTOR numbers more_groups = read_field(status, "Groups", 10);
    AUTO_VECTOR numbers capabilities = read_field(status, "CapEff", 16);
    AUTO_VECTOR numbers mask = read_field(status, "Umask", 8);
    if (users.count <= FILE_SYSTEM_ID || groups.count <= FILE_SYSTEM_ID || !capabilities.count || !mask.count)
        return fail(ESRCH, "the caller's identity cannot be read");
    review->umask = mask.items[0];
    uid_t user = users.items[FILE_SYSTEM_ID];
    gid_t group = groups.items[FILE_SYSTEM_ID];
    if (setgroups(more_groups.count, more_groups.items) < 0 || setresgid(group, group, group) < 0 ||
        setresuid(user, user, user) < 0 || keep_capabilities(capabilities.items[0] & FILE_CAPABILITIES) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return fail_errno("cannot take on the caller's identity");
    return 0;
}

int caller_descriptor(const struct review *review, int number)
{
    AUTO_CLOSE int process = pidfd_open(review->process, 0);
    int copy = process < 0 ? -1 : pidfd_getfd(process, number, 0);
    return copy < 0 ? fail_errno("cannot reach the caller's descriptor") : copy;
}

int caller_open_root(struct review *review)
{
    AUTO_FREE char *path = format_string("/proc/%d/task/%d/root", review->process, review->tracee.thread);
    close_descriptor(&review->root);
    review->root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return review->root < 0 ? fail_errno("cannot find the caller's root") : 0;
}

int caller_become(struct review *review)
{
    AUTO_FREE char *path = format_string("/proc/%d/task/%d/status", review->process, review->tracee.thread);
    TRY(caller_open_root(review));
    review->error_stream = review->is_git ? caller_descriptor(review, STDERR_FILENO) : -1;
    AUTO_BUFFER struct buffer status = {0};
    TRY(file_read(AT_FDCWD, path, MAX_STATUS_BYTES, &status));
    return take_identity(review, &status);
}
