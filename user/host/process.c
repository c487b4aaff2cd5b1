#include "host/process.h"

#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "shared/state.h"

#define TERMINAL_FIELD 7
#define START_TIME_FIELD 22
#define STACK_START_FIELD 28
#define MAX_PROC_FILE_BYTES (64 << 20)

static int read_proc(pid_t pid, const char *name, struct buffer *contents)
{
    AUTO_FREE char *path = format_string("/proc/%d/%s", pid, name);
    return file_read(AT_FDCWD, path, MAX_PROC_FILE_BYTES, contents);
}

static char *status_field(const struct buffer *status, const char *name)
{
    AUTO_FREE char *key = format_string("\n%s:", name);
    char *line = strstr(status->bytes, key);
    return line ? line + strlen(key) : status->bytes + status->length;
}

int process_read(pid_t pid, struct process *process)
{
    AUTO_BUFFER struct buffer status = {0};
    AUTO_BUFFER struct buffer stat = {0};
    if (read_proc(pid, "status", &status) < 0 || read_proc(pid, "stat", &stat) < 0 ||
        !strchr(stat.bytes, '(') || !strchr(stat.bytes, ')'))
        return fail(ESRCH, "there is no process %d", pid);
    char *uids = status_field(&status, "Uid");
    *process = (struct process){
        .parent = (pid_t)strtol(status_field(&status, "PPid"), NULL, 10),
        .uid = (uid_t)strtoul(uids, &uids, 10),
        .has_one_uid = true,
        .cannot_gain = strtol(status_field(&status, "NoNewPrivs"), NULL, 10) == 1,
        .threads = (unsigned)strtoul(status_field(&status, "Threads"), NULL, 10),
    };
    for (int other = 0; other < 3; other++)
        process->has_one_uid &= strtoul(uids, &uids, 10) == process->uid;

    // The name can hold anything, so the fields are counted from the last bracket.
    const char *name = strchr(stat.bytes, '(') + 1, *field = strrchr(stat.bytes, ')');
    snprintf(process->name, sizeof process->name, "%.*s", (int)(field - name), name);
    for (int number = 3; number <= STACK_START_FIELD && (field = strchr(field + 1, ' ')); number++) {
        if (number == TERMINAL_FIELD)
            process->terminal = (uint32_t)strtol(field, NULL, 10);
        else if (number == START_TIME_FIELD)
            process->start_ticks = strtoull(field, NULL, 10);
        else if (number == STACK_START_FIELD)
            process->stack_start = strtoull(field, NULL, 10);
    }
    return 0;
}

int process_read_list(pid_t pid, const char *name, strings *words)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(read_proc(pid, name, &text));
    for (size_t at = 0; at < text.length; at += strlen(text.bytes + at) + 1)
        strings_add(words, text.bytes + at);
    return 0;
}

uint32_t process_namespace(pid_t pid, const char *kind)
{
    AUTO_FREE char *path = format_string("/proc/%d/ns/%s", pid, kind);
    struct stat status;
    return stat(path, &status) == 0 ? (uint32_t)status.st_ino : 0;
}

int process_enter_network(pid_t pid, int *home)
{
    if (process_namespace(pid, "net") == process_namespace(getpid(), "net"))
        return 0;
    AUTO_FREE char *path = format_string("/proc/%d/ns/net", pid);
    AUTO_CLOSE int own = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int theirs = own < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (theirs < 0 || setns(theirs, CLONE_NEWNET) < 0)
        return fail_errno("cannot enter the network namespace of process %d", pid);
    *home = take_descriptor(&own);
    return 0;
}

void process_leave_network(int *home)
{
    if (*home >= 0 && setns(*home, CLONE_NEWNET) < 0)
        abort();
    close_descriptor(home);
}

static uint64_t bytes_in(const struct buffer *figures, const char *name)
{
    return figures->length ? strtoull(status_field(figures, name), NULL, 10) << 10 : 0;
}

uint64_t process_memory_bytes(pid_t pid)
{
    AUTO_BUFFER struct buffer pages = {0};
    read_proc(pid, "smaps_rollup", &pages);
    return bytes_in(&pages, "Pss_Anon") + bytes_in(&pages, "Pss_Shmem") + bytes_in(&pages, "SwapPss");
}

int process_read_host_memory(struct host_memory *host)
{
    AUTO_BUFFER struct buffer figures = {0};
    TRY(file_read(AT_FDCWD, "/proc/meminfo", MAX_PROC_FILE_BYTES, &figures));
    host->available = bytes_in(&figures, "MemAvailable");
    host->free_swap = bytes_in(&figures, "SwapFree");
    host->held = bytes_in(&figures, "AnonPages") + bytes_in(&figures, "Shmem") +
                 bytes_in(&figures, "SwapTotal") - host->free_swap;
    return 0;
}

char *process_link(pid_t pid, const char *name)
{
    AUTO_FREE char *path = format_string("/proc/%d/%s", pid, name);
    char target[PK_TEXT_BYTES];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? NULL : must(strndup(target, (size_t)length));
}

int process_capture(char *const *argv, int (*prepare)(const void *context), const void *context,
                    struct buffer *output)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe");
    pid_t child = fork();
    if (child == 0) {
        if (dup2(ends[1], STDOUT_FILENO) >= 0 && (!prepare || prepare(context) == 0))
            execvp(argv[0], argv);
        _exit(127);
    }
    close(ends[1]);
    int result =
        child < 0 ? fail_errno("cannot start %s", argv[0]) : descriptor_read(ends[0], 1 << 20, output);
    close(ends[0]);
    int status = 0;
    if (child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return fail_errno("cannot wait for %s", argv[0]);
    TRY(result);
    if (WIFSIGNALED(status))
        return fail(ECHILD, "%s was ended by signal %d", argv[0], WTERMSIG(status));
    if (WEXITSTATUS(status) == 127)
        return fail(ENOENT, "%s was not found", argv[0]);
    return status ? fail(ECHILD, "%s exited with status %d", argv[0], WEXITSTATUS(status)) : 0;
}

char *process_sibling(const char *name)
{
    AUTO_FREE char *self = process_link(getpid(), "exe");
    AUTO_FREE char *directory = path_parent(self ? self : "/usr/bin/picket");
    return path_join(directory, name);
}

bool process_is_confined(void)
{
    AUTO_CLOSE int canary = open("/", PK_CANARY_FLAGS);
    return canary < 0 && errno == PK_CANARY_ERRNO;
}

bool process_is_in_vm(void)
{
    return access(VM_MARKER, F_OK) == 0;
}
