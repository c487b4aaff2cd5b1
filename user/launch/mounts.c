#include <linux/openat2.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "launch/launch.h"
#include "policy/pattern.h"
#include "policy/resolve.h"

// One of the host's files or directories, held while scratch space is mounted over its place.
struct graft {
    char *target;
    int tree;
};

typedef VECTOR(struct graft) grafts;

static int refuse_namespaces(void)
{
    return fail(
        EPERM,
        "cannot make the namespaces for a private /tmp (%s). Fix: allow unprivileged user "
        "namespaces (sysctl user.max_user_namespaces and kernel.unprivileged_userns_clone), or use sudo",
        strerror(errno));
}

// Only the caller's own ids are mapped, so the namespace lends it nobody else's rights.
static int enter_namespaces(void)
{
    uid_t uid = geteuid();
    AUTO_FREE char *users = format_string("%u %u 1", uid, uid);
    AUTO_FREE char *groups = format_string("%u %u 1", getegid(), getegid());
    if (unshare(CLONE_NEWNS | CLONE_NEWIPC | (uid ? CLONE_NEWUSER : 0)) < 0)
        return refuse_namespaces();
    if (uid) {
        TRY(file_write(AT_FDCWD, "/proc/self/setgroups", "deny"));
        TRY(file_write(AT_FDCWD, "/proc/self/uid_map", users));
        TRY(file_write(AT_FDCWD, "/proc/self/gid_map", groups));
    }
    return mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ? refuse_namespaces() : 0;
}

int mounts_try_namespaces(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(enter_namespaces() < 0 ? errno : 0);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return fail_errno("cannot start a process");
    errno = WEXITSTATUS(status);
    return status ? refuse_namespaces() : 0;
}

static int hold(grafts *held, const char *source, const char *target)
{
    vector_each(graft, held)
        if (text_equal(graft->target, target))
            return 0;
    int tree =
        open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_SYMLINK_NOFOLLOW);
    if (tree < 0)
        return fail_errno("cannot keep %s visible", source);
    vector_push(held, {copy_string(target), tree});
    return 0;
}

static int put_back(const struct graft *graft)
{
    struct stat status;
    if (fstat(graft->tree, &status) < 0 ||
        (S_ISDIR(status.st_mode) ? mkdir(graft->target, 0700) : mknod(graft->target, S_IFREG | 0600, 0)) <
            0 ||
        move_mount(graft->tree, "", AT_FDCWD, graft->target, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return fail_errno("cannot keep %s visible", graft->target);
    return 0;
}

// A kept path brings its neighbours along, up to the entry of /tmp that holds it. The policy refuses
// those as it would anywhere else, with a record; hidden, they would fail with none.
static int mount_scratch(const struct launch *launch, grafts *held)
{
    const struct context *context = &launch->plan.context;
    vector_each(path, &context->kept) {
        AUTO_FREE char *entry = context_scratch_entry(&launch->plan.context, *path);
        TRY(hold(held, entry, entry));
    }
    if (launch->cache_source)
        TRY(hold(held, launch->cache_source, launch->cache));
    vector_each(directory, &context->scratch)
        if (mount(PK_MOUNT_NAME, *directory, "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") < 0)
            return fail_errno("cannot mount a private %s", *directory);
    vector_each(graft, held)
        TRY(put_back(graft));
    return 0;
}

static int furnish(const struct launch *launch)
{
    if (launch->cache)
        TRY(directory_make(launch->cache, 0700));
    if (launch->scratch_home)
        TRY(directory_make(launch->scratch_home, 0700));
    return launch->git_identity ? file_replace(launch->git_settings, launch->git_identity, 0600) : 0;
}

static void add_private(const struct plan *plan, const struct entry *entry, strings *paths)
{
    AUTO_PATTERN struct pattern pattern =
        pattern_split(entry->text, PATTERN_PLAIN, plan->context.workspace, plan->context.home);
    // A link that an earlier sandbox left in its place is not followed.
    AUTO_FREE char *path =
        pattern.literal ? resolve_path(&(struct view){.writable = plan->compiled.tables}, pattern.literal)
                        : NULL;
    if (path && query_path(plan_rules(plan), path, PK_KIND_DIRECTORY, true).class == PK_ALLOWED)
        strings_keep(paths, TAKE(path));
}

void mounts_list_private(const struct launch *launch, strings *paths)
{
    vector_each(profile, &launch->plan.profiles)
        vector_each(entry, &profile->policy.lists[LIST_PRIVATE_PATHS])
            if (profile->is_picked)
                add_private(&launch->plan, entry, paths);
}

static int cover(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    directory_make(parent, 0700);
    AUTO_CLOSE int above =
        open_resolving(AT_FDCWD, parent, O_PATH | O_DIRECTORY | O_CLOEXEC, RESOLVE_NO_SYMLINKS);
    // Where it cannot be made, the sandbox cannot make it either.
    if (above >= 0 && mkdirat(above, path_name(path), 0700) < 0 && errno != EEXIST)
        return 0;
    if (above < 0 && errno == ENOENT)
        return 0;
    AUTO_CLOSE int directory =
        above < 0 ? -1 : openat(above, path_name(path), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *held = format_string("/proc/self/fd/%d", directory);
    if (directory < 0 || mount(PK_MOUNT_NAME, held, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0700") < 0)
        return fail_errno("cannot mount a private %s, which has to be a directory and no link", path);
    return 0;
}

static int cover_private_paths(const struct launch *launch)
{
    AUTO_STRINGS strings paths = {0};
    mounts_list_private(launch, &paths);
    vector_each(path, &paths)
        TRY(cover(*path));
    return 0;
}

int mounts_make(const struct launch *launch)
{
    TRY(enter_namespaces());
    if (launch->layering.mount)
        TRY(launch->layering.mount(launch->layering.context));
    grafts held = {0};
    int result = mount_scratch(launch, &held);
    vector_each(graft, &held) {
        close(graft->tree);
        free(graft->target);
    }
    free(held.items);
    TRY(result);
    TRY(cover_private_paths(launch));
    return furnish(launch);
}
