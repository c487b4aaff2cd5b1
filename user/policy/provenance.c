#include "policy/provenance.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/files.h"

#define MAX_FILE_BYTES (16 << 20)
#define LOCK_ATTEMPTS 5000
#define LOCK_PAUSE_US 1000
#define OPEN_FLAGS (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

// A container's own home goes with it, and would take along the record of a workspace that lasts.
static bool is_home_ours(const struct context *context)
{
    if (!context->home || !context->root)
        return context->home;
    AUTO_FREE char *outside = path_in_root(context->root, context->home);
    struct stat ours, theirs;
    return stat(context->home, &ours) == 0 && stat(outside, &theirs) == 0 &&
           stat_is_same_file(&ours, &theirs);
}

// The user decides where the home is and where its symlinks lead.
static int borrow_rights(uid_t uid, struct provenance *provenance)
{
    provenance->own_uid = (uid_t)setfsuid(-1);
    if (provenance->own_uid == uid)
        return 0;
    const struct passwd *account = getpwuid(uid);
    if (setgroups(0, NULL) < 0)
        return -EPERM;
    provenance->is_borrowed = true;
    provenance->own_gid = (gid_t)setfsgid(account ? account->pw_gid : uid);
    setfsuid(uid);
    return (uid_t)setfsuid(-1) == uid ? 0 : -EPERM;
}

// Itself or, if it is missing, the nearest directory above it in the home.
static bool can_be_written(const char *home, const char *path)
{
    AUTO_FREE char *nearest = copy_string(path);
    while (faccessat(AT_FDCWD, nearest, W_OK, AT_EACCESS) < 0) {
        if (errno != ENOENT || strlen(nearest) <= strlen(home))
            return false;
        AUTO_FREE char *beneath = nearest;
        nearest = path_parent(beneath);
    }
    return true;
}

// Goes without in the end: a stopped process must not hold up every start, nor a user root's reload.
static void lock(int directory, int kind)
{
    for (int attempt = 0;
         attempt < LOCK_ATTEMPTS && flock(directory, kind | LOCK_NB) < 0 && errno == EWOULDBLOCK; attempt++)
        usleep(LOCK_PAUSE_US);
}

int provenance_open(const struct context *context, struct provenance_user user, struct provenance *provenance)
{
    if (!is_home_ours(context))
        return -ENOENT;
    TRY(user.writes ? borrow_rights(user.uid, provenance) : 0);
    AUTO_FREE char *path = path_join(context->home, PROVENANCE_IN_HOME);
    if (!can_be_written(context->home, path))
        return -EROFS;
    int *directory = &provenance->directory;
    *directory = open(path, O_RDONLY | O_DIRECTORY | OPEN_FLAGS);
    if (*directory < 0 && errno == ENOENT) {
        if (!user.writes)
            return 0;
        TRY(directory_make(path, 0700));
        *directory = open(path, O_RDONLY | O_DIRECTORY | OPEN_FLAGS);
    }
    if (*directory < 0)
        return -errno;
    lock(*directory, user.writes ? LOCK_EX : LOCK_SH);
    return 0;
}

void provenance_close(struct provenance *provenance)
{
    close_descriptor(&provenance->directory);
    if (provenance->is_borrowed) {
        setfsuid(provenance->own_uid);
        setfsgid(provenance->own_gid);
    }
    *provenance = NO_PROVENANCE;
}

int provenance_read(const struct provenance *provenance, const char *name, struct buffer *contents)
{
    if (provenance->directory < 0)
        return 0;
    AUTO_CLOSE int file = openat(provenance->directory, name, O_RDONLY | OPEN_FLAGS);
    if (file < 0)
        return errno == ENOENT ? 0 : -errno;
    return descriptor_read(file, MAX_FILE_BYTES, contents);
}

// Writing a file past that limit would end the process.
static bool is_within_size_limit(size_t bytes)
{
    struct rlimit size;
    return getrlimit(RLIMIT_FSIZE, &size) == 0 && bytes <= size.rlim_cur;
}

long long provenance_append(const struct provenance *provenance, const char *name, const struct buffer *more)
{
    AUTO_CLOSE int file = openat(provenance->directory, name, O_WRONLY | O_CREAT | OPEN_FLAGS, 0600);
    off_t start = file < 0 ? -1 : lseek(file, 0, SEEK_END), end = start + (off_t)more->length;
    // The size comes first, since a journal keeps it in order with whatever is done next, and data not.
    if (start < 0 || !is_within_size_limit((size_t)end) || ftruncate(file, end) < 0)
        return -EIO;
    TRY(descriptor_write(file, more->bytes, more->length));
    return end;
}

int provenance_replace(const struct provenance *provenance, const char *name, const void *bytes,
                       size_t length)
{
    int directory = provenance->directory;
    AUTO_CLOSE int file = openat(directory, "new", O_WRONLY | O_CREAT | O_TRUNC | OPEN_FLAGS, 0600);
    if (file < 0 || !is_within_size_limit(length))
        return -EIO;
    TRY(descriptor_write(file, bytes, length));
    return fdatasync(file) < 0 || renameat(directory, "new", directory, name) < 0 ? -errno : 0;
}
