#include "base/files.h"

#include <dirent.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/text.h"

void close_descriptor(int *descriptor)
{
    int error = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = error;
}

int descriptor_read(int descriptor, size_t limit, struct buffer *contents)
{
    char chunk[16384];
    buffer_add(contents, "", 0);
    for (size_t total = 0;;) {
        ssize_t length = TEMP_FAILURE_RETRY(read(descriptor, chunk, sizeof chunk));
        if (length < 0)
            return fail_errno("cannot read");
        if (length == 0)
            return 0;
        total += (size_t)length;
        if (total > limit)
            return fail(EFBIG, "larger than the limit of %zu bytes", limit);
        buffer_add(contents, chunk, (size_t)length);
    }
}

int descriptor_write(int descriptor, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, (const char *)bytes + done, length - done));
        if (written < 0)
            return fail_errno("cannot write");
        done += (size_t)written;
    }
    return 0;
}

char *descriptor_read_link(int descriptor)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(descriptor, "", target, sizeof target);
    return length < 0 ? NULL : must(strndup(target, (size_t)length));
}

int file_read(int directory, const char *path, size_t limit, struct buffer *contents)
{
    AUTO_CLOSE int file = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (file < 0)
        return fail_errno("%s: cannot open", path);
    int result = descriptor_read(file, limit, contents);
    return result < 0 ? fail(-result, "%s: %s", path, error_message()) : 0;
}

static int write_opened(int file, const char *path, const char *text)
{
    if (file < 0)
        return fail_errno("%s: cannot open", path);
    int result = descriptor_write(file, text, strlen(text));
    return result < 0 ? fail(-result, "%s: %s", path, error_message()) : 0;
}

int file_write(int directory, const char *path, const char *text)
{
    AUTO_CLOSE int file = openat(directory, path, O_WRONLY | O_CLOEXEC);
    return write_opened(file, path, text);
}

int file_replace(const char *path, const char *text, mode_t mode)
{
    AUTO_FREE char *staging = format_string("%s.new", path);
    AUTO_CLOSE int file = open(staging, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    TRY(write_opened(file, staging, text));
    return rename(staging, path) < 0 ? fail_errno("%s: cannot replace", path) : 0;
}

int file_open_private(const char *path, int flags)
{
    AUTO_CLOSE int file = open(path, flags | O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return fail_errno("%s", path);
    if (!S_ISREG(status.st_mode))
        return take_descriptor(&file);
    // Its owner is refused only by a file system that has no modes, such as vfat.
    if ((status.st_mode & 077) && fchmod(file, 0600) < 0 && status.st_uid != geteuid())
        return fail(EPERM, "%s: it is another user's, and cannot be made private; name a new file", path);
    return ftruncate(file, 0) < 0 ? fail_errno("%s", path) : take_descriptor(&file);
}

int directory_make(const char *path, mode_t mode)
{
    AUTO_FREE char *partial = format_string("%s/", path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, mode) < 0 && errno != EEXIST)
            return fail_errno("%s: cannot make the directory", partial);
        *slash = '/';
    }
    return 0;
}

int directory_list(int directory, const char *path, strings *names)
{
    struct dirent **entries;
    int count = scandirat(directory, path, &entries, NULL, alphasort);
    if (count < 0)
        return fail_errno("%s: cannot list", path);
    for (int index = 0; index < count; index++) {
        const char *name = entries[index]->d_name;
        if (!text_equal(name, ".") && !text_equal(name, ".."))
            strings_add(names, name);
        free(entries[index]);
    }
    free(entries);
    return 0;
}

int open_resolving(int directory, const char *path, int flags, unsigned resolve)
{
    struct open_how how = {.flags = (unsigned)(flags | O_CLOEXEC), .resolve = resolve};
    return (int)syscall(SYS_openat2, directory, path, &how, sizeof how);
}

bool path_is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_is_within(const char *path, const char *directory)
{
    size_t length = text_equal(directory, "/") ? 0 : strlen(directory);
    return strncmp(path, directory, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

bool path_is_within_any(const char *path, const strings *directories)
{
    vector_each(directory, directories)
        if (path_is_within(path, *directory))
            return true;
    return false;
}

char *path_join(const char *directory, const char *name)
{
    size_t length = text_equal(directory, "/") ? 0 : strlen(directory), rest = strlen(name) + 1;
    char *path = must(malloc(length + 1 + rest));
    char *end = mempcpy(path, directory, length);
    *end = '/';
    memcpy(end + 1, name, rest);
    return path;
}

char *path_parent(const char *path)
{
    size_t length = (size_t)(path_name(path) - path);
    return must(strndup(path, length > 1 ? length - 1 : length));
}

char *path_in_root(const char *root, const char *path)
{
    return format_string("%s%s", root ? root : "", path);
}

char *path_absolute(const char *path)
{
    AUTO_FREE char *current = *path == '/' ? NULL : getcwd(NULL, 0);
    return *path == '/' ? copy_string(path) : path_join(current ? current : "/proc/self/cwd", path);
}

static int compare_paths(const void *one, const void *other)
{
    const unsigned char *left = *(unsigned char *const *)one, *right = *(unsigned char *const *)other;
    while (*left && *left == *right)
        left++, right++;
    return (*left == '/' ? 1 : *left * 2) - (*right == '/' ? 1 : *right * 2);
}

void paths_sort(strings *paths)
{
    vector_sort(paths, compare_paths);
}
