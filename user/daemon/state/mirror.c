#include "daemon/state/mirror.h"

#include <bpf/bpf.h>
#include <dirent.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/cgroup.h"

#define MAX_PROGRAMS 64 // BPF_CGROUP_MAX_PROGS
// The five for Unix sockets are newer than the headers.
#define UNIX_CONNECT 49

// Whole names, and extensions.
static const char *const settings[] = {".max",        ".high",       ".weight",       "cpu.idle",
                                       "cpuset.cpus", "cpuset.mems", "io.prio.class", "cgroup.freeze"};

static const int attach_types[] = {
    BPF_CGROUP_INET_INGRESS,
    BPF_CGROUP_INET_EGRESS,
    BPF_CGROUP_INET_SOCK_CREATE,
    BPF_CGROUP_SOCK_OPS,
    BPF_CGROUP_DEVICE,
    BPF_CGROUP_INET4_BIND,
    BPF_CGROUP_INET6_BIND,
    BPF_CGROUP_INET4_CONNECT,
    BPF_CGROUP_INET6_CONNECT,
    BPF_CGROUP_INET4_POST_BIND,
    BPF_CGROUP_INET6_POST_BIND,
    BPF_CGROUP_UDP4_SENDMSG,
    BPF_CGROUP_UDP6_SENDMSG,
    BPF_CGROUP_SYSCTL,
    BPF_CGROUP_UDP4_RECVMSG,
    BPF_CGROUP_UDP6_RECVMSG,
    BPF_CGROUP_GETSOCKOPT,
    BPF_CGROUP_SETSOCKOPT,
    BPF_CGROUP_INET4_GETPEERNAME,
    BPF_CGROUP_INET6_GETPEERNAME,
    BPF_CGROUP_INET4_GETSOCKNAME,
    BPF_CGROUP_INET6_GETSOCKNAME,
    BPF_CGROUP_INET_SOCK_RELEASE,
    BPF_LSM_CGROUP,
    UNIX_CONNECT,
    UNIX_CONNECT + 1,
    UNIX_CONNECT + 2,
    UNIX_CONNECT + 3,
    UNIX_CONNECT + 4,
};

static int is_setting(const struct dirent *entry)
{
    const char *file = entry->d_name, *extension = entry->d_type == DT_REG ? strrchr(file, '.') : NULL;
    for (size_t index = 0; extension && index < ARRAY_LENGTH(settings); index++)
        if (text_equal(settings[index], *settings[index] == '.' ? extension : file))
            return true;
    return false;
}

// A file with a line for each device lists only those that are limited, so one that has gone must be lifted.
static int lift_unlisted(int mirror, const char *file, char *current, const char *wanted)
{
    const char *lifted = text_equal(file, "io.max") ? "rbps=max wbps=max riops=max wiops=max" : "default";
    AUTO_FREE char *listed = format_string("\n%s", wanted);
    for (char *rest = current, *line; (line = strsep(&rest, "\n"));) {
        AUTO_FREE char *device = format_string("\n%s ", strsep(&line, " "));
        AUTO_FREE char *change = format_string("%s%s", device + 1, lifted);
        if (strchr(device, ':') && !strstr(listed, device))
            TRY(file_write(mirror, file, change));
    }
    return 0;
}

static int copy_setting(int source, int mirror, const char *file)
{
    AUTO_FREE char *whole = cgroup_read(source, file);
    AUTO_FREE char *current = cgroup_read(mirror, file);
    if (!whole)
        return -EIO;
    AUTO_FREE char *wanted = leftover(source, file, whole);
    if (current && text_equal(current, wanted))
        return 0;
    if (text_starts_with(file, "io."))
        TRY(lift_unlisted(mirror, file, current, wanted));
    if (!*wanted)
        return text_starts_with(file, "cpuset.") ? file_write(mirror, file, "\n") : 0;
    // The kernel takes one line at a time.
    for (char *rest = wanted, *line; (line = strsep(&rest, "\n"));)
        TRY(file_write(mirror, file, line));
    return 0;
}

// Only the first of the sources has controllers: it holds processes, and so hands none down.
static int copy_settings(int source, int mirror)
{
    AUTO_FREE struct dirent **files = NULL;
    int count = scandirat(source, ".", &files, is_setting, alphasort);
    int result = count < 0 ? fail_errno("cannot list a cgroup's settings") : 0;
    for (int index = 0; index < count; index++) {
        AUTO_FREE struct dirent *file = files[index];
        // An idle cgroup has no weight, and takes none.
        if (result == 0 &&
            !(text_equal(file->d_name, "cpu.weight") && cgroup_number(source, "cpu.idle", NULL) == 1))
            result = copy_setting(source, mirror, file->d_name);
    }
    return result;
}

typedef VECTOR(__u32) program_ids;

static int list_programs(int cgroup, int type, program_ids *ids)
{
    __u32 found[MAX_PROGRAMS], flags[MAX_PROGRAMS];
    LIBBPF_OPTS(bpf_prog_query_opts, query, .prog_ids = found, .prog_attach_flags = flags,
                .prog_cnt = MAX_PROGRAMS);
    if (bpf_prog_query_opts(cgroup, (enum bpf_attach_type)type, &query) < 0)
        return errno == EINVAL ? 0 : fail_errno("cannot list a cgroup's BPF programs");
    for (__u32 index = 0; index < query.prog_cnt; index++)
        vector_push(ids, found[index]);
    return 0;
}

static bool has_program(const program_ids *ids, __u32 id)
{
    vector_each(each, ids)
        if (*each == id)
            return true;
    return false;
}

typedef VECTOR(int) descriptors;

static void close_all(descriptors *list)
{
    vector_each(descriptor, list)
        close(*descriptor);
    free(list->items);
}

// New ones go on before old ones come off.
static int copy_programs(const descriptors *sources, int mirror, int type)
{
    AUTO_VECTOR program_ids wanted = {0};
    AUTO_VECTOR program_ids held = {0};
    vector_each(source, sources)
        TRY(list_programs(*source, type, &wanted));
    TRY(list_programs(mirror, type, &held));
    vector_each(id, &wanted) {
        if (has_program(&held, *id))
            continue;
        AUTO_CLOSE int program = bpf_prog_get_fd_by_id(*id);
        if (program < 0 ||
            bpf_prog_attach(program, mirror, (enum bpf_attach_type)type, BPF_F_ALLOW_MULTI) < 0)
            return fail_errno("cannot attach its BPF program %u", *id);
        vector_push(&held, *id);
    }
    vector_each(id, &held) {
        AUTO_CLOSE int program = has_program(&wanted, *id) ? -1 : bpf_prog_get_fd_by_id(*id);
        if (program >= 0)
            bpf_prog_detach2(program, mirror, (enum bpf_attach_type)type);
    }
    return 0;
}

void mirror_drop_programs(int cgroup, int type)
{
    copy_programs(&(descriptors){0}, cgroup, type);
}

int mirror_update(const strings *sources, const char *mirror)
{
    CLEANUP(close_all) descriptors opened = {0};
    vector_each(path, sources) {
        int source = cgroup_open(*path);
        TRY(source);
        vector_push(&opened, source);
    }
    AUTO_CLOSE int copy = cgroup_open(mirror);
    TRY(copy);
    for (size_t index = 0; index < ARRAY_LENGTH(attach_types); index++)
        TRY(copy_programs(&opened, copy, attach_types[index]));
    return copy_settings(opened.items[0], copy);
}
