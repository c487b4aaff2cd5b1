#include "daemon/mirror.h"

#include <bpf/bpf.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/cgroup.h"

#define MAX_PROGRAMS 64 // BPF_CGROUP_MAX_PROGS
// The five for Unix sockets are newer than the headers.
#define UNIX_CONNECT 49

static const char *const settings[] = {"*.max",       "*.high",      "*.weight",     "cpu.idle",
                                       "cpuset.cpus", "cpuset.mems", "cgroup.freeze"};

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

static bool is_setting(const char *file)
{
    for (size_t index = 0; index < ARRAY_LENGTH(settings); index++)
        if (fnmatch(settings[index], file, 0) == 0)
            return true;
    return false;
}

// What the caller's own processes have taken of a limit, which its sandboxes cannot have as well.
// Its page cache would give way.
static uint64_t taken_by_caller(int source, const char *file)
{
    if (text_equal(file, "pids.max"))
        return cgroup_number(source, "pids.current", NULL);
    if (text_equal(file, "memory.max") || text_equal(file, "memory.high"))
        return cgroup_number(source, "memory.stat", "anon") + cgroup_number(source, "memory.stat", "shmem");
    return text_equal(file, "memory.swap.max") ? cgroup_number(source, "memory.swap.current", NULL) : 0;
}

static int copy_setting(int source, int mirror, const char *file)
{
    AUTO_FREE char *wanted = cgroup_read(source, file);
    AUTO_FREE char *current = cgroup_read(mirror, file);
    if (!wanted)
        return -EIO;
    uint64_t taken = text_equal(wanted, "max") ? 0 : taken_by_caller(source, file);
    if (taken) {
        uint64_t whole = strtoull(wanted, NULL, 10);
        free(wanted);
        wanted = format_string("%" PRIu64, whole > taken ? whole - taken : 0);
    }
    if (current && text_equal(current, wanted))
        return 0;
    // A file with a line for each device takes one at a time. An empty line clears a list.
    for (char *rest = wanted, *line; (line = strsep(&rest, "\n"));)
        TRY(file_write(mirror, file, *line ? line : "\n"));
    return 0;
}

// Only the first of the sources has controllers: it holds processes, and so hands none down.
static int copy_settings(int source, int mirror)
{
    AUTO_STRINGS strings files = {0};
    TRY(directory_list(source, ".", &files));
    // An idle cgroup has no weight, and takes none.
    bool is_idle = cgroup_number(source, "cpu.idle", NULL) == 1;
    struct stat status;
    vector_each(file, &files)
        if (is_setting(*file) && !(is_idle && text_equal(*file, "cpu.weight")) &&
            fstatat(source, *file, &status, 0) == 0 && S_ISREG(status.st_mode))
            TRY(copy_setting(source, mirror, *file));
    return 0;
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

// New ones go on before old ones come off.
static int copy_programs(const strings *sources, int mirror, int type, program_ids *wanted, program_ids *held)
{
    vector_each(path, sources) {
        AUTO_CLOSE int source = cgroup_open(*path);
        TRY(source);
        TRY(list_programs(source, type, wanted));
    }
    TRY(list_programs(mirror, type, held));
    vector_each(id, wanted) {
        if (has_program(held, *id))
            continue;
        AUTO_CLOSE int program = bpf_prog_get_fd_by_id(*id);
        if (program < 0 ||
            bpf_prog_attach(program, mirror, (enum bpf_attach_type)type, BPF_F_ALLOW_MULTI) < 0)
            return fail_errno("cannot attach its BPF program %u", *id);
        vector_push(held, *id);
    }
    vector_each(id, held) {
        AUTO_CLOSE int program = has_program(wanted, *id) ? -1 : bpf_prog_get_fd_by_id(*id);
        if (program >= 0)
            bpf_prog_detach2(program, mirror, (enum bpf_attach_type)type);
    }
    return 0;
}

int mirror_update(const strings *sources, const char *mirror)
{
    AUTO_CLOSE int first = cgroup_open(sources->items[0]);
    TRY(first);
    AUTO_CLOSE int copy = cgroup_open(mirror);
    TRY(copy);
    for (size_t index = 0; index < ARRAY_LENGTH(attach_types); index++) {
        program_ids wanted = {0}, held = {0};
        int result = copy_programs(sources, copy, attach_types[index], &wanted, &held);
        free(wanted.items);
        free(held.items);
        TRY(result);
    }
    return copy_settings(first, copy);
}
