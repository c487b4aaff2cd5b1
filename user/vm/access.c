#include "vm/access.h"

#include <limits.h>
#include <linux/openat2.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "host/process.h"
#include "policy/repository.h"
#include "shared/kernel_files.h"
#include "vm/kernel.h"

// The guest has its own of these, and needs only an empty directory to mount each on.
static const char *const mount_points[] = {"/proc", "/sys", "/dev", RUN_DIRECTORY, STATE_DIRECTORY};

int access_prepare(const struct launch *launch, struct access *access)
{
    access->launch = launch;
    mounts_list_private(launch, &access->covered);
    AUTO_STRINGS strings files = {0};
    TRY(programs_list_files("picketd", &files));
    TRY(programs_list_files("picket-resolver", &files));
    TRY(programs_list_files("picket-review", &files));
    // It needs only libraries that those do, and the loader lists none for a setuid program.
    strings_keep(&files, process_sibling(LAUNCH_HELPER));
    strings_add(&files, CEILING_FILE);
    strings_add(&files, PROFILE_DIRECTORY);
    AUTO_STRINGS strings names = {0};
    directory_list(AT_FDCWD, PROFILE_DIRECTORY, &names);
    vector_each(name, &names)
        strings_keep(&files, path_join(PROFILE_DIRECTORY, *name));
    vector_each(file, &files) {
        AUTO_FREE char *resolved = realpath(*file, NULL);
        if (resolved)
            strings_add_unique(&access->runtime, resolved);
    }
    return 0;
}

static bool is_guests_own(const char *path)
{
    for (size_t index = 0; index < ARRAY_LENGTH(mount_points); index++)
        if (path_is_within(path, mount_points[index]))
            return !path_is_within(path, "/dev/shm");
    // The host's alerts and fleet must not apply to the guest's daemon.
    return text_equal(path, DAEMON_SETTINGS);
}

static bool is_in_cache(const struct access *access, const char *path)
{
    return access->launch->cache_source && path_is_within(path, access->launch->cache_source);
}

// The path under which the sandbox reaches the host's file, or NULL if it cannot. Returns a string to free.
static char *seen_as(const struct access *access, const char *path)
{
    const struct launch *launch = access->launch;
    if (is_in_cache(access, path))
        return format_string("%s%s", launch->cache, path + strlen(launch->cache_source));
    vector_each(directory, &access->covered)
        if (path_is_within(path, *directory) && !text_equal(path, *directory))
            return NULL;
    return is_guests_own(path) || plan_hides(&launch->plan, path) ? NULL : copy_string(path);
}

// A change that needs review counts as allowed here, because the guest's daemon reviews it.
static bool goes_ahead(struct verdict verdict)
{
    return verdict.class == PK_ALLOWED || verdict.audited || verdict.needs_review;
}

static bool allows_path(const struct plan *plan, const char *path, enum pk_kind kind, bool writing)
{
    struct file_facts known = {.kind = kind, .content = PK_CONTENT_KNOWN};
    return goes_ahead(query_path(plan_rules(plan), path, kind, writing)) ||
           (goes_ahead(query_file(plan_rules(plan), path, &known, writing ? PK_OP_WRITE : PK_OP_READ)) &&
            repository_knows_content(&plan->context, &plan->policy, path, writing));
}

bool access_allows(const struct access *access, const char *path, enum pk_kind kind, bool writing)
{
    const char *cache = access->launch->cache_source;
    if (writing && kind != PK_KIND_DIRECTORY &&
        (strings_contain(&access->covered, path) || (cache && text_equal(path, cache))))
        return false;
    AUTO_FREE char *seen = seen_as(access, path);
    return (seen && allows_path(&access->launch->plan, seen, kind, writing)) ||
           (!writing && strings_contain(&access->runtime, path));
}

bool access_allows_read(const struct access *access, const char *path, int file)
{
    AUTO_FREE char *seen = seen_as(access, path);
    if (strings_contain(&access->runtime, path) ||
        (seen && goes_ahead(query_path(plan_rules(&access->launch->plan), seen, PK_KIND_FILE, false))))
        return true;
    struct stat held, named;
    return access_allows(access, path, PK_KIND_FILE, false) && fstat(file, &held) == 0 &&
           lstat(path, &named) == 0 && stat_is_same_file(&held, &named);
}

static bool holds_mounted_place(const struct access *access, const char *path)
{
    vector_each(directory, &access->covered)
        if (path_is_within(*directory, path))
            return true;
    return access->launch->cache_source && path_is_within(access->launch->cache_source, path);
}

// The sandbox has the cache on a mount of its own, so it never moves anything in or out.
bool access_allows_move(const struct access *access, const char *from, const char *to, enum pk_kind kind)
{
    AUTO_FREE char *source = seen_as(access, from), *target = seen_as(access, to);
    return source && target && !holds_mounted_place(access, from) && !holds_mounted_place(access, to) &&
           is_in_cache(access, from) == is_in_cache(access, to) &&
           goes_ahead(query_move(plan_rules(&access->launch->plan), source, target, kind));
}

bool access_is_granted(const struct launch *launch, const char *path, bool writing)
{
    return !is_guests_own(path) && !plan_hides(&launch->plan, path) &&
           query_path(plan_rules(&launch->plan), path, PK_KIND_DIRECTORY, writing).class == PK_ALLOWED;
}

// A host that is itself a guest may have files from QEMU's 9P server, which will not answer for a symlink.
static int find_filesystem(int place, const char *path, struct statfs *filesystem)
{
    if (fstatfs(place, filesystem) == 0)
        return 0;
    if (errno != ELOOP)
        return error_negate(errno);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int directory = open_resolving(AT_FDCWD, parent, O_PATH, RESOLVE_NO_SYMLINKS);
    return directory < 0 || fstatfs(directory, filesystem) < 0 ? error_negate(errno) : 0;
}

int access_locate(const char *path)
{
    AUTO_CLOSE int place = open_resolving(AT_FDCWD, path, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
    if (place < 0)
        return error_negate(errno);
    struct statfs filesystem;
    TRY(find_filesystem(place, path, &filesystem));
    return pk_is_control_filesystem((unsigned long)filesystem.f_type) ? -EACCES : take_descriptor(&place);
}

static int stat_mount_point(const char *path, struct stat *status)
{
    for (size_t index = 0; index < ARRAY_LENGTH(mount_points); index++)
        if (path_is_within(mount_points[index], path)) {
            *status = (struct stat){
                .st_mode = S_IFDIR | 0755, .st_nlink = 2, .st_ino = (index + 1) * PATH_MAX + strlen(path)};
            return 0;
        }
    return -ENOENT;
}

int access_stat(const struct access *access, const char *path, struct stat *status)
{
    AUTO_CLOSE int place = is_guests_own(path) ? -ENOENT : access_locate(path);
    if (place == -ENOENT)
        return stat_mount_point(path, status);
    TRY(place);
    if (fstat(place, status) < 0)
        return error_negate(errno);
    AUTO_FREE char *parent = path_parent(path);
    if (!access_allows(access, parent, PK_KIND_DIRECTORY, false) &&
        !access_allows(access, path, S_ISDIR(status->st_mode) ? PK_KIND_DIRECTORY : PK_KIND_FILE, false))
        *status = (struct stat){.st_dev = status->st_dev,
                                .st_ino = status->st_ino,
                                .st_mode = status->st_mode,
                                .st_uid = status->st_uid,
                                .st_gid = status->st_gid,
                                .st_nlink = 1};
    return 0;
}
