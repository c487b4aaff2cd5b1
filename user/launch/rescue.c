#include "launch/rescue.h"

#include <linux/openat2.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/file_copy.h"
#include "base/locations.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/tree.h"
#include "host/cgroup.h"
#include "host/process.h"
#include "launch/briefing.h"
#include "launch/removals.h"
#include "launch/rescued.h"

#define KEEPER_POLL_US 50000
#define SHOWN_LOSSES 10

struct scratch_file {
    const struct scratch_mount *mount;
    char *path; // As the sandbox saw it.
    struct statx status;
    bool is_wanted; // And not yet saved.
};

typedef VECTOR(struct scratch_file) scratch_files;

static void scratch_files_free(scratch_files *files)
{
    vector_each(file, files)
        free(file->path);
    free(files->items);
}

// What the sandbox closed to its owner is opened, as nobody will use it again.
static int open_by_force(const struct scratch_mount *mount, const char *path, int flags)
{
    AUTO_FREE char *relative = format_string(".%s", path + strlen(mount->path));
    AUTO_CLOSE int held = open_resolving(mount->directory, relative, O_PATH | O_NOFOLLOW,
                                         RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    struct stat status;
    if (held < 0 || fstat(held, &status) < 0)
        return fail_errno("cannot open it");
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return take_descriptor(&held);
    AUTO_FREE char *link = descriptor_path(held);
    mode_t needed = S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if (~status.st_mode & needed)
        chmod(link, (status.st_mode & ACCESSPERMS) | needed);
    int opened = open(link, flags | O_CLOEXEC);
    return opened < 0 ? fail_errno("cannot open it") : opened;
}

// What the launcher has put there, or mounted.
static bool is_pickets_own(const struct launch *launch, const char *path)
{
    const struct context *context = &launch->plan.context;
    AUTO_FREE char *entry = context_scratch_entry(context, path);
    return (entry && !context_hides(context, path)) ||
           (launch->git_settings && text_equal(path, launch->git_settings)) ||
           (launch->cache_source && text_equal(path, launch->cache)) || briefing_is_at(launch, path);
}

static void list_directory(const struct rescue *rescue, const struct scratch_mount *mount, const char *path,
                           scratch_files *files)
{
    AUTO_CLOSE int directory = open_by_force(mount, path, O_RDONLY | O_DIRECTORY);
    AUTO_STRINGS strings names = {0};
    if (directory < 0 || directory_list(directory, ".", &names) < 0) {
        if (directory != -EXDEV)
            say("warning: cannot look for moved files in %.200s: %s", path, error_message());
        return;
    }
    vector_each(name, &names) {
        struct scratch_file file = {mount, path_join(path, *name)};
        if (!is_pickets_own(rescue->launch, file.path) &&
            statx(directory, *name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &file.status) == 0)
            vector_push(files, file);
        else
            free(file.path);
    }
}

static void list_files(const struct rescue *rescue, scratch_files *files)
{
    vector_each(mount, &rescue->mounts)
        list_directory(rescue, mount, mount->path, files);
    for (size_t index = 0; index < files->count; index++)
        if (S_ISDIR(files->items[index].status.stx_mode))
            list_directory(rescue, files->items[index].mount, files->items[index].path, files);
}

static int save_file(const struct scratch_file *file, const char *top)
{
    AUTO_CLOSE int parent = file_copy_make_parent(top, file->path);
    TRY(parent);
    const char *name = path_name(file->path);
    if (S_ISDIR(file->status.stx_mode))
        return mkdirat(parent, name, 0700) < 0 && errno != EEXIST ? fail_errno("cannot make a directory") : 0;
    AUTO_CLOSE int from = open_by_force(file->mount, file->path, O_RDONLY);
    TRY(from);
    // A launcher that was killed here has left a part of it.
    unlinkat(parent, name, 0);
    return file_copy(from, parent, name);
}

// Returns whether it saved any. `cause` becomes that of the last that it could not, or NULL if none is left.
static bool save_wanted(scratch_files *files, const char *top, char **cause)
{
    bool has_saved = false;
    free(TAKE(*cause));
    vector_each(file, files) {
        if (!file->is_wanted)
            continue;
        if (progress_is_due())
            progress_show("saving from scratch space: %s", file->path);
        file->is_wanted = save_file(file, top) < 0;
        has_saved |= !file->is_wanted;
        if (file->is_wanted) {
            free(*cause);
            *cause = copy_string(error_message());
        }
    }
    progress_clear();
    return has_saved;
}

// With no home or a full one, the host's own temporary directories are better than nothing.
static void save_elsewhere(scratch_files *files, const char *sandbox, char **cause)
{
    static const char *const places[] = {SCRATCH_DIRECTORIES};
    for (size_t index = 0; index < ARRAY_LENGTH(places) && *cause; index++) {
        AUTO_FREE char *earlier = copy_string(*cause);
        AUTO_FREE char *top = format_string("%s/picket-rescued-%s-XXXXXX", places[index], sandbox);
        if (!mkdtemp(top))
            continue;
        if (save_wanted(files, top, cause))
            say("files that sandbox %s may have moved to its scratch space could not be saved in your home "
                "(%s), and are in %s",
                sandbox, earlier, top);
        else
            tree_remove(top);
    }
}

static void report_losses(const scratch_files *files, const char *cause)
{
    size_t count = 0;
    vector_each(file, files)
        if (file->is_wanted && count++ < SHOWN_LOSSES)
            say("warning: %.200s may have been moved to scratch space, and could not be saved: %s",
                file->path, cause);
    if (count > SHOWN_LOSSES)
        say("warning: nor could %zu more", count - SHOWN_LOSSES);
}

static void save(const struct rescue *rescue, bool is_recorded, bool is_keeper)
{
    CLEANUP(scratch_files_free) scratch_files files = {0};
    list_files(rescue, &files);
    if (!files.count)
        return;
    AUTO_REMOVALS struct removals removals = {&rescue->launch->plan.context};
    removals_read(&removals, rescue->start, is_recorded);
    bool wants_any = false;
    vector_each(file, &files) {
        file->is_wanted = removals_explain(&removals, path_name(file->path), &file->status);
        wants_any |= file->is_wanted;
    }
    if (!wants_any)
        return;

    bool is_in_vm = process_is_in_vm();
    const char *sandbox = rescue->start.sandbox;
    AUTO_FREE char *top = rescue->store ? path_join(rescue->store, sandbox) : NULL;
    AUTO_FREE char *cause = copy_string("there is no home directory");
    if (top && save_wanted(&files, top, &cause)) {
        if (is_keeper || is_in_vm)
            rescued_announce_later(rescue->store, sandbox);
        if (!is_in_vm)
            rescued_announce(rescue->store, sandbox);
    }
    if (!is_in_vm)
        save_elsewhere(&files, sandbox, &cause);
    report_losses(&files, cause);
}

// Others wait for the launcher's pipes and locks to close. Its stderr is still needed.
static void close_others(const struct rescue *rescue, int lifeline)
{
    int last = MAX(lifeline, STDERR_FILENO);
    vector_each(mount, &rescue->mounts)
        last = MAX(last, mount->directory);
    close_range((unsigned)last + 1, ~0U, 0);
    for (int descriptor = 0; descriptor < last; descriptor++) {
        bool is_needed = descriptor == STDERR_FILENO || descriptor == lifeline;
        vector_each(mount, &rescue->mounts)
            is_needed |= descriptor == mount->directory;
        if (!is_needed)
            close(descriptor);
    }
}

// It has a session and a name of its own, so that what kills the launcher's job misses it. Every signal that
// can be is blocked already. It does not ask for the records, as the daemon may be gone too.
__attribute__((noreturn)) static void keep(const struct rescue *rescue, int lifeline, const char *cgroup_path)
{
    prctl(PR_SET_NAME, "picket-keeper");
    setsid();
    close_others(rescue, lifeline);
    if (TEMP_FAILURE_RETRY(read(lifeline, &(char){0}, 1)) != 0)
        _exit(1);
    AUTO_CLOSE int cgroup = cgroup_path ? cgroup_open(cgroup_path) : -1;
    while (cgroup >= 0 && cgroup_is_populated(cgroup))
        usleep(KEEPER_POLL_US);
    save(rescue, false, true);
    _exit(0);
}

static int start_keeper(struct rescue *rescue, const char *cgroup)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe");
    AUTO_CLOSE int watched = ends[0];
    AUTO_CLOSE int held = ends[1];
    pid_t keeper = fork();
    if (keeper < 0)
        return fail_errno("cannot start a process");
    if (keeper == 0) {
        close(held);
        keep(rescue, watched, cgroup);
    }
    rescue->keeper = keeper;
    rescue->lifeline = take_descriptor(&held);
    return 0;
}

static int hold_mounts(struct rescue *rescue, pid_t child)
{
    AUTO_STRINGS strings paths = {0};
    strings_add_copies(&paths, &rescue->launch->plan.context.scratch);
    mounts_list_private(rescue->launch, &paths);
    AUTO_FREE char *link = format_string("/proc/%d/root", child);
    AUTO_CLOSE int root = open(link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return fail_errno("cannot hold on to the sandbox's scratch space");
    vector_each(path, &paths) {
        AUTO_CLOSE int directory =
            open_resolving(root, *path, O_PATH | O_DIRECTORY, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
        // A private path that could not be made has no mount.
        struct statx status;
        if (directory >= 0 && statx(directory, "", AT_EMPTY_PATH, 0, &status) == 0 &&
            (status.stx_attributes & STATX_ATTR_MOUNT_ROOT))
            vector_push(&rescue->mounts, {TAKE(*path), take_descriptor(&directory)});
    }
    return 0;
}

int rescue_prepare(const struct launch *launch, pid_t child, const struct log_place *start,
                   const char *cgroup, struct rescue *rescue)
{
    *rescue = (struct rescue){launch, .start = {start->sandbox, start->after}};
    bool is_in_vm = process_is_in_vm();
    // A probe or a trial changes nothing of the user's.
    if (launch->is_quiet && !is_in_vm)
        return 0;
    TRY(hold_mounts(rescue, child));
    if (is_in_vm) {
        rescue->store = launch->cache_source ? path_join(launch->cache_source, RESCUED_IN_CACHE) : NULL;
        return 0;
    }
    rescue->store = rescued_store(&launch->identity);
    rescued_clean_up(&launch->identity);
    return rescue->mounts.count ? start_keeper(rescue, cgroup) : 0;
}

void rescue_note(struct rescue *rescue, const cJSON *record)
{
    rescue->has_removals =
        rescue->has_removals || removals_may_include(&rescue->launch->plan.context, record);
}

void rescue_finish(const struct rescue *rescue, bool is_recorded)
{
    if (rescue->has_removals || !is_recorded)
        save(rescue, is_recorded, false);
}

void rescue_free(struct rescue *rescue)
{
    if (rescue->keeper) {
        kill(rescue->keeper, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(rescue->keeper, NULL, 0));
        close(rescue->lifeline);
    }
    vector_each(mount, &rescue->mounts) {
        free(mount->path);
        close(mount->directory);
    }
    free(rescue->mounts.items);
    free(rescue->store);
}
