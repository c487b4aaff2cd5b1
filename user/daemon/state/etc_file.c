#include "daemon/state/etc_file.h"

#include <linux/openat2.h>

#include "base/clock.h"
#include "base/files.h"

#define MAX_BYTES (16 << 20)

// Not yet open for reading: a container could have put a pipe or a device there.
static int find(const char *root, const char *path, struct stat *status)
{
    AUTO_CLOSE int top = open(root ? root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int file = open_resolving(top, path, O_PATH, RESOLVE_IN_ROOT);
    return file >= 0 && fstat(file, status) == 0 && S_ISREG(status->st_mode) ? take_descriptor(&file) : -1;
}

uint64_t etc_file_version(const char *root, const char *path)
{
    struct stat status;
    AUTO_CLOSE int file = find(root, path, &status);
    if (file < 0)
        return 1;
    return ((uint64_t)status.st_ctim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_ctim.tv_nsec) ^
           status.st_ino ^ (uint64_t)status.st_size << 32;
}

char *etc_file_read(const char *root, const char *path)
{
    struct stat status;
    AUTO_CLOSE int file = find(root, path, &status);
    AUTO_FREE char *link = descriptor_path(file);
    AUTO_BUFFER struct buffer text = {0};
    return file >= 0 && file_read(AT_FDCWD, link, MAX_BYTES, &text) == 0 ? buffer_take(&text) : NULL;
}
