// Fits a policy to the files as a target sees them.
#include <linux/openat2.h>
#include <mntent.h>
#include <pwd.h>
#include <stdio.h>

#include "attach/target.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "host/process.h"
#include "policy/limits.h"
#include "policy/resolve.h"

#define MAX_PASSWD_BYTES (64 << 20)

static const char *const scratch_directories[] = {SCRATCH_DIRECTORIES};

// Symlinks stay within the target's root. Returns an O_PATH descriptor, or -1.
static int find(const struct target *target, const char *path, struct stat *status)
{
    AUTO_CLOSE int root = open(target->root ? target->root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int file = open_resolving(root, path, O_PATH, RESOLVE_IN_ROOT);
    return file >= 0 && fstat(file, status) == 0 ? take_descriptor(&file) : -1;
}

static bool look_up(const struct target *target, const char *path, struct stat *status)
{
    AUTO_CLOSE int file = find(target, path, status);
    return file >= 0;
}

static bool is_our_file(const struct stat *theirs, const char *path)
{
    struct stat ours;
    return stat(path, &ours) == 0 && stat_is_same_file(&ours, theirs);
}

// With no HOME, programs and container runtimes look here. Returns a string to free, or NULL.
static char *home_in_passwd(const struct target *target)
{
    struct stat status;
    AUTO_CLOSE int file = find(target, "/etc/passwd", &status);
    if (file < 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_PASSWD_BYTES)
        return NULL;
    AUTO_FREE char *path = descriptor_path(file);
    FILE *accounts = fopen(path, "re");
    if (!accounts)
        return NULL;
    const struct passwd *account;
    while ((account = fgetpwent(accounts)) && account->pw_uid != target->uid)
        continue;
    char *home = account ? copy_string(account->pw_dir) : NULL;
    fclose(accounts);
    return home;
}

static int choose_workspace(const struct target *target, struct plan *plan)
{
    const entries *root = &plan->policy.lists[LIST_WORKSPACE];
    if (!root->count)
        return fail(EINVAL, "%s: attach needs workspace.root, as the target sees it", plan->policy.file);
    struct stat status;
    plan_choose_workspace(plan, NULL);
    if (*root->items->text != '/' && *root->items->text != '~')
        error_set("attach needs an absolute path, as the target sees it");
    else if (!look_up(target, plan->context.workspace, &status) || !S_ISDIR(status.st_mode))
        error_set("the target sees no directory %s", plan->context.workspace);
    else
        return 0;
    return entry_blame(root->items);
}

static bool is_own_scratch(const struct target *target, const char *directory)
{
    if (target->has_private_tmp && !text_equal(directory, "/dev/shm"))
        return true;
    struct stat status;
    if (!target->root || process_namespace(target->pid, "mnt") == process_namespace(getpid(), "mnt") ||
        !look_up(target, directory, &status))
        return false;
    for (size_t index = 0; index < ARRAY_LENGTH(scratch_directories); index++)
        if (is_our_file(&status, scratch_directories[index]))
            return false;
    return true;
}

static void offer_own_scratch(const struct target *target, struct plan *plan)
{
    strings *scratch = &plan->context.scratch;
    plan_offer_scratch(plan);
    size_t kept = 0;
    vector_each(directory, scratch) {
        if (is_own_scratch(target, *directory))
            scratch->items[kept++] = *directory;
        else
            free(*directory);
    }
    scratch->count = kept;
}

static void seal_beneath_mount(const struct target *target, const char *point, const char *file,
                               strings *sealed)
{
    struct stat mounted;
    if (!look_up(target, point, &mounted))
        return;
    for (size_t length = 0; length <= strlen(file); length += 1 + strcspn(file + length + 1, "/")) {
        AUTO_FREE char *ancestor = must(strndup(file, length ? length : 1));
        const char *rest = file + length;
        AUTO_FREE char *seen = *rest ? path_join(point, rest + 1) : copy_string(point);
        if (is_our_file(&mounted, ancestor))
            strings_add_unique(sealed, seen);
        if (!*rest)
            break;
    }
}

// The policy file may be mounted into a container, under any name.
static void seal_policy_where_mounted(const struct target *target, struct plan *plan)
{
    AUTO_FREE char *file = target->root ? realpath(plan->policy_file, NULL) : NULL;
    AUTO_FREE char *table = format_string("/proc/%d/mounts", target->pid);
    FILE *mounts = file ? setmntent(table, "re") : NULL;
    if (!mounts)
        return;
    const char *prefix = target->mount_prefix ? target->mount_prefix : "/";
    seal_beneath_mount(target, "/", file, &plan->context.sealed);
    for (const struct mntent *mount; (mount = getmntent(mounts));) {
        const char *point = mount->mnt_dir + (prefix[1] ? strlen(prefix) : 0);
        if (path_is_within(mount->mnt_dir, prefix) && *point)
            seal_beneath_mount(target, point, file, &plan->context.sealed);
    }
    endmntent(mounts);
}

// As under `run`, the program that is about to start needs no entry in an allowlist.
static void name_launched(const struct target *target, struct context *context)
{
    if (!target->is_starting || !target->command.count)
        return;
    const char *name = target->command.items[0];
    if (*name == '/')
        context->launched_file = copy_string(name);
    else if (!strchr(name, '/'))
        context->launched_file = resolve_first_program(&(struct resolve_options){.root = context->root},
                                                       context->search_path, name);
    context->launched = context->launched_file ? copy_string(name) : NULL;
}

static void name_client(const struct target *target, struct context *context)
{
    AUTO_FREE char *self = process_link(getpid(), "exe");
    struct stat status;
    if (self && look_up(target, self, &status) && is_our_file(&status, self))
        context->client = TAKE(self);
}

int target_plan_revise(pid_t pid, struct plan *plan)
{
    struct target target = {.pid = pid, .root = plan->context.root};
    if (plan->policy.lists[LIST_WORKSPACE].count)
        TRY(choose_workspace(&target, plan));
    seal_policy_where_mounted(&target, plan);
    return 0;
}

// NULL if it is not set.
static const char *variable_of(const void *source, const char *name)
{
    const struct target *target = source;
    return environment_get(&target->environment, name);
}

int target_plan_compile(const struct target *target, struct plan *plan)
{
    const entries *token_commands = &plan->policy.lists[LIST_TOKEN_COMMANDS];
    if (token_commands->count) {
        error_set("attach cannot put a variable into the target's environment; use `picket run`");
        return entry_blame(token_commands->items);
    }
    if (limit_in(plan->policy.document, LIMIT_SCRATCH))
        return fail(
            EINVAL,
            "%s: attach cannot enforce limits.scratchMB, as the target's /tmp is its own; use `picket run`",
            plan->policy.file);
    plan->user = (struct provenance_user){true, target->uid};
    plan->context.root = target->root ? copy_string(target->root) : NULL;
    const char *home = variable_of(target, "HOME");
    AUTO_FREE char *listed_home = home && *home == '/' ? NULL : home_in_passwd(target);
    plan_use_environment(plan, listed_home ? listed_home : home, variable_of(target, "PATH"));
    plan_use_variables(plan, variable_of, target);
    TRY(choose_workspace(target, plan));
    name_launched(target, &plan->context);
    name_client(target, &plan->context);
    seal_policy_where_mounted(target, plan);
    offer_own_scratch(target, plan);
    TRY(plan_compile(plan, NULL));
    TRY(plan_add_ceiling(plan));
    plan_say_findings(plan, NULL);
    return 0;
}
