#include "base/file_copy.h"

#include <linux/limits.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/text.h"

static int copy_range(int from, int to, off_t start, off_t end)
{
    if (lseek(to, start, SEEK_SET) < 0)
        return fail_errno("cannot copy");
    while (start < end) {
        ssize_t length = TEMP_FAILURE_RETRY(sendfile(to, from, &start, (size_t)(end - start)));
        if (length <= 0)
            return length ? fail_errno("cannot copy") : fail(EIO, "it shrank while it was being copied");
    }
    return 0;
}

int file_copy_content(int from, int to)
{
    off_t end = 0;
    for (off_t start; (start = lseek(from, end, SEEK_DATA)) >= 0;) {
        if ((end = lseek(from, start, SEEK_HOLE)) < 0)
            break;
        TRY(copy_range(from, to, start, end));
    }
    struct stat status;
    if (errno != ENXIO || fstat(from, &status) < 0 ||
        (status.st_size > end && ftruncate(to, status.st_size) < 0))
        return fail_errno("cannot copy");
    return 0;
}

void file_copy_attributes(int from, int to)
{
    struct stat status;
    if (fstat(from, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    if (fchown(to, status.st_uid, status.st_gid) < 0 && fchown(to, (uid_t)-1, status.st_gid) < 0)
        errno = 0;
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    AUTO_FREE char *held = descriptor_path(from);
    ssize_t length = listxattr(held, names, XATTR_LIST_MAX);
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        ssize_t bytes = getxattr(held, name, value, XATTR_SIZE_MAX);
        if (bytes >= 0 && !text_equal(name, "security.capability"))
            fsetxattr(to, name, value, (size_t)bytes, 0);
    }
}

static int fill(int from, const struct stat *status, int to)
{
    TRY(file_copy_content(from, to));
    file_copy_attributes(from, to);
    return fchmod(to, status->st_mode & ACCESSPERMS) < 0 ? fail_errno("cannot set the mode") : 0;
}

static int copy_regular(int from, const struct stat *status, int directory, const char *name)
{
    AUTO_CLOSE int to = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return fail_errno("cannot create a file");
    int result = fill(from, status, to);
    if (result < 0)
        unlinkat(directory, name, 0);
    return result;
}

static int copy_symlink(int from, int directory, const char *name)
{
    AUTO_FREE char *target = descriptor_read_link(from);
    return !target || symlinkat(target, directory, name) < 0 ? fail_errno("cannot make a symlink") : 0;
}

int file_copy(int from, int directory, const char *name)
{
    struct stat status;
    if (fstat(from, &status) < 0)
        return fail_errno("cannot examine it");
    if (S_ISREG(status.st_mode))
        TRY(copy_regular(from, &status, directory, name));
    else if (S_ISLNK(status.st_mode))
        TRY(copy_symlink(from, directory, name));
    else if (mknodat(directory, name, status.st_mode & (S_IFMT | ACCESSPERMS), status.st_rdev) < 0)
        return fail_errno("cannot make a special file");
    utimensat(directory, name, (struct timespec[]){status.st_atim, status.st_mtim}, AT_SYMLINK_NOFOLLOW);
    return 0;
}

int file_copy_make_parent(const char *top, const char *path)
{
    if (access(top, F_OK) < 0)
        TRY(directory_make(top, 0700));
    AUTO_CLOSE int at = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *components = copy_string(path + 1);
    for (char *rest = components, *name; at >= 0 && (name = strsep(&rest, "/")) && rest;) {
        AUTO_CLOSE int above = take_descriptor(&at);
        if (mkdirat(above, name, 0700) == 0 || errno == EEXIST)
            at = openat(above, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return at < 0 ? fail_errno("cannot make a directory in %s", top) : take_descriptor(&at);
}
