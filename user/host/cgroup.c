#include "host/cgroup.h"

#include <fnmatch.h>
#include <fts.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/process.h"

#define FILEID_KERNFS 0xfe
#define MAX_LISTING_BYTES (64 << 20)

const char *cgroup_mount(void)
{
    static const char *const candidates[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    static const char *found;
    struct statfs filesystem;
    for (size_t index = 0; !found && index < ARRAY_LENGTH(candidates); index++)
        if (statfs(candidates[index], &filesystem) == 0 && filesystem.f_type == CGROUP2_SUPER_MAGIC)
            found = candidates[index];
    return found;
}

char *cgroup_mounted_path(const char *path)
{
    const char *mount = cgroup_mount() ? cgroup_mount() : "/sys/fs/cgroup";
    return path_is_within(path, mount) ? copy_string(path) : path_join(mount, path + (*path == '/'));
}

int cgroup_open(const char *path)
{
    AUTO_FREE char *mounted = cgroup_mounted_path(path);
    AUTO_CLOSE int cgroup = open(mounted, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs filesystem;
    if (cgroup < 0 || fstatfs(cgroup, &filesystem) < 0)
        return fail_errno("cannot open the cgroup %s", mounted);
    if (filesystem.f_type != CGROUP2_SUPER_MAGIC)
        return fail(EINVAL, "%s is not in the cgroup v2 tree", mounted);
    return take_descriptor(&cgroup);
}

int cgroup_open_id(uint64_t id)
{
    // Kept open, as the daemon looks every attached cgroup up twice a second.
    static int root = -1;
    root = root < 0 ? cgroup_open("/") : root;
    TRY(root);
    AUTO_FREE struct file_handle *handle = allocate(sizeof *handle + sizeof id);
    handle->handle_bytes = sizeof id;
    handle->handle_type = FILEID_KERNFS;
    memcpy(handle->f_handle, &id, sizeof id);
    int cgroup = open_by_handle_at(root, handle, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return cgroup < 0 ? fail_errno("cannot open the cgroup") : cgroup;
}

int cgroup_make(const char *path)
{
    AUTO_FREE char *mounted = cgroup_mounted_path(path);
    if (mkdir(mounted, 0755) < 0)
        TRY(directory_make(mounted, 0755));
    return cgroup_open(mounted);
}

uint64_t cgroup_id(int cgroup)
{
    struct stat status;
    return fstat(cgroup, &status) == 0 ? status.st_ino : 0;
}

char *cgroup_path(int cgroup)
{
    AUTO_FREE char *link = format_string("fd/%d", cgroup);
    AUTO_FREE char *mounted = process_link(getpid(), link);
    // The path of a cgroup that was removed may be a new one's by now.
    struct stat status;
    if (!mounted || !cgroup_mount() || !path_is_within(mounted, cgroup_mount()) ||
        stat(mounted, &status) < 0 || status.st_ino != cgroup_id(cgroup))
        return NULL;
    const char *within = mounted + strlen(cgroup_mount());
    return copy_string(*within ? within : "/");
}

char *cgroup_of_process(pid_t pid)
{
    AUTO_FREE char *path = format_string("/proc/%d/cgroup", pid);
    AUTO_BUFFER struct buffer lines = {0};
    buffer_add_byte(&lines, '\n');
    const char *line =
        file_read(AT_FDCWD, path, MAX_LISTING_BYTES, &lines) == 0 ? strstr(lines.bytes, "\n0::") : NULL;
    return line ? must(strndup(line + 4, strcspn(line + 4, "\n"))) : NULL;
}

unsigned cgroup_depth(const char *path)
{
    unsigned depth = 0;
    for (; *path; path++)
        depth += *path == '/' && path[1];
    return depth;
}

bool cgroup_is_mirror(const char *path)
{
    return fnmatch(CGROUP_MIRROR "?(-+([0-9]))", path_name(path), FNM_EXTMATCH) == 0;
}

bool cgroup_is_launched(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return cgroup_is_mirror(parent);
}

char *cgroup_read(int cgroup, const char *file)
{
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(cgroup, file, MAX_LISTING_BYTES, &text) < 0)
        return NULL;
    buffer_truncate(&text, text.length - (text.length && text.bytes[text.length - 1] == '\n'));
    return buffer_take(&text);
}

uint64_t cgroup_figure(const char *text, const char *key, const char *name)
{
    AUTO_FREE char *copy = copy_string(text ? text : "");
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        if (key && !text_equal(strsep(&line, " "), key))
            continue;
        for (char *word; (word = strsep(&line, " "));)
            if (!name || text_equal(strsep(&word, "="), name))
                return word ? strtoull(word, NULL, 10) : 0;
    }
    return 0;
}

uint64_t cgroup_number(int cgroup, const char *file, const char *key)
{
    AUTO_FREE char *text = cgroup_read(cgroup, file);
    return cgroup_figure(text, key, NULL);
}

uint64_t cgroup_memory_held(int cgroup)
{
    AUTO_FREE char *figures = cgroup_read(cgroup, "memory.stat");
    uint64_t kernels = cgroup_figure(figures, "kernel", NULL);
    return cgroup_figure(figures, "anon", NULL) + cgroup_figure(figures, "shmem", NULL) + kernels -
           MIN(kernels, cgroup_figure(figures, "slab_reclaimable", NULL));
}

int cgroup_add_process(int cgroup, pid_t pid)
{
    AUTO_FREE char *number = format_string("%d", pid);
    return file_write(cgroup, "cgroup.procs", number);
}

bool cgroup_is_populated(int cgroup)
{
    return cgroup_number(cgroup, "cgroup.events", "populated");
}

// Calls `visit` on the cgroup and each beneath it, children first. Returns the last failure.
static int walk(int cgroup, int (*visit)(const char *directory, void *context), void *context)
{
    AUTO_FREE char *within = cgroup_path(cgroup);
    if (!within)
        return 0;
    AUTO_FREE char *top = cgroup_mounted_path(within);
    FTS *tree = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV | FTS_NOSTAT, NULL);
    if (!tree)
        return fail_errno("cannot list the cgroup %s", top);
    int result = 0;
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        int visited = entry->fts_info == FTS_DP ? visit(entry->fts_path, context) : 0;
        if (entry->fts_errno && entry->fts_errno != ENOENT)
            visited = fail(entry->fts_errno, "cannot list the cgroup %s", entry->fts_path);
        result = visited < 0 ? visited : result;
    }
    fts_close(tree);
    return result;
}

static int list_processes(const char *directory, void *context)
{
    AUTO_FREE char *path = path_join(directory, "cgroup.procs");
    AUTO_BUFFER struct buffer lines = {0};
    int result = file_read(AT_FDCWD, path, MAX_LISTING_BYTES, &lines);
    // A cgroup that has just gone has none, and a threaded one's are listed in an ancestor.
    if (result < 0)
        return result == -ENOENT || result == -ENODEV || result == -EOPNOTSUPP ? 0 : result;
    for (char *at = lines.bytes, *end; *at; at = end + (*end != '\0')) {
        pid_t pid = (pid_t)strtol(at, &end, 10);
        if (pid > 0)
            vector_push((pid_list *)context, pid);
    }
    return 0;
}

int cgroup_list_processes(int cgroup, pid_list *pids)
{
    return walk(cgroup, list_processes, pids);
}

pid_t cgroup_oldest_process(int cgroup)
{
    AUTO_VECTOR pid_list pids = {0};
    cgroup_list_processes(cgroup, &pids);
    pid_t oldest = 0;
    uint64_t earliest = UINT64_MAX;
    vector_each(pid, &pids) {
        struct process process;
        if (process_read(*pid, &process) == 0 && process.start_ticks < earliest) {
            earliest = process.start_ticks;
            oldest = *pid;
        }
    }
    return oldest;
}

int cgroup_kill(int cgroup)
{
    return file_write(cgroup, "cgroup.kill", "1");
}

static int remove_directory(const char *directory, void *context)
{
    return rmdir(directory) < 0 && errno != ENOENT ? fail_errno("cannot remove the cgroup %s", directory) : 0;
}

int cgroup_remove(int cgroup)
{
    return walk(cgroup, remove_directory, NULL);
}

void cgroup_remove_if_empty(const char *path)
{
    AUTO_FREE char *mounted = cgroup_mounted_path(path);
    rmdir(mounted);
}
